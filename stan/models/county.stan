// Written by pgmkit. Fastest when compiled with stanc's --O1.
functions {
  // The forward algorithm for many series at once. `start` has a row for each series, and
  // `emission` a row for each series and step, series fastest. Each row of the result holds the
  // last filtered probabilities and then the log likelihood.
  matrix forward(matrix start, matrix emission, matrix transition) {
    int S = rows(start);
    int K = cols(start);
    int T = rows(emission) %/% S;
    matrix[S, K] alpha = start .* emission[1:S];
    vector[S] mass = alpha * ones_vector(K);
    vector[S] log_mass = log(mass);
    alpha = alpha ./ (mass * ones_row_vector(K));
    for (t in 2:T) {
      alpha = (alpha * transition) .* emission[(t - 1) * S + 1:t * S];
      // A step shrinks alpha by the rarest transition at worst, so eight cannot underflow.
      if (t % 8 == 0 || t == T) {
        mass = alpha * ones_vector(K);
        log_mass = log_mass + log(mass);
        alpha = alpha ./ (mass * ones_row_vector(K));
      }
    }
    matrix[S, K + 1] result;
    result[:, 1:K] = alpha;
    result[:, K + 1] = log_mass;
    return result;
  }

  // A smooth bound just above each row's largest entry. Any shift of the log emissions is exact;
  // this one prevents underflow and, unlike fmax, keeps Stan's fast memory layout.
  vector row_ceiling(matrix x) {
    vector[rows(x)] ceiling = x[:, 1];
    for (k in 2:cols(x)) {
      vector[rows(x)] excess = x[:, k] - ceiling;
      ceiling = ceiling + 0.5 * (excess + sqrt(square(excess) + 1));
    }
    return ceiling;
  }
}
data {
  // -- Sizes
  int n_rows;  // that have an outcome
  int n_states;
  // -- Covariates
  int beta_count;
  vector[beta_count] beta_unit;
  vector[beta_count] beta_prior_mean;
  vector[beta_count] beta_prior_sd;
  matrix[n_rows, beta_count] X;  // centred
  // -- Intercept
  int intercept_count;
  matrix[intercept_count, beta_count] X_mean;  // the mean covariates
  matrix[intercept_count, beta_count] X_anchor;  // where the prior applies
  vector[intercept_count] intercept_prior_mean;
  vector[intercept_count] intercept_prior_sd;
  // -- BYM2
  real bym2_sd_prior_sd;
  real bym2_rho_prior_a;
  real bym2_rho_prior_b;
  int bym2_n;
  array[n_rows] int bym2_level;  // each row's
  int bym2_rank;
  vector[bym2_rank] bym2_variances;  // the ICAR's, by component
  int bym2_length;
  matrix[bym2_length, bym2_rank] bym2_basis;  // a root of the covariance
  vector[bym2_rank] bym2_information;  // the data's rough precision
  // -- Noise
  real noise_sd_prior_sd;
  // -- Regimes
  int n_series;
  int n_cells;  // series by steps, padded; series fastest
  int transition_rows;
  matrix[transition_rows, n_states] transition_prior;  // Dirichlet rows
  int initial_rows;
  matrix[initial_rows, n_states] initial_prior;  // Dirichlet rows
  array[n_series] int series_initial;
  // -- Outcome
  vector[n_rows] y;
  // -- Likelihood
  vector[n_rows] log_exposure;
  vector[n_rows] row_precision;  // rough, from the data alone
  vector[n_rows] row_location;
  int rows_are_cells;
  int cell_rows_size;
  vector[cell_rows_size] cell_rows_values;  // each cell's rows, by sparse rows
  array[cell_rows_size] int cell_rows_columns;
  array[n_cells + 1] int cell_rows_starts;
}
parameters {
  // -- Covariates
  vector<multiplier=beta_unit>[beta_count] beta;  // slopes
  // -- Intercept
  ordered[intercept_count] level;  // ascending with the state
  // -- BYM2
  real<lower=0> bym2_sd;  // marginal sd of the effect
  real<lower=0, upper=1> bym2_rho;  // spatial share of the variance
  vector[bym2_rank] bym2_z;  // standardised coefficients
  // -- Noise
  real<lower=0> noise_sd;  // between rows
  // -- Regimes
  row_stochastic_matrix[transition_rows, n_states] transition;  // each row sums to 1
  row_stochastic_matrix[initial_rows, n_states] initial;  // each row sums to 1
  // -- Likelihood
  vector[n_rows] row_z;  // each row's standardised noise
}
transformed parameters {
  vector[intercept_count] intercept;
  vector[bym2_n] bym2;
  real log_density = 0;  // of the effects and the data, up to a constant
  {
    // -- Intercept
    intercept = level - X_mean * beta;
    // -- BYM2
    real bym2_spatial_sd = bym2_sd * sqrt(bym2_rho);
    real bym2_own_sd = bym2_sd * sqrt(1 - bym2_rho);
    vector[bym2_rank] bym2_sds = sqrt(square(bym2_own_sd)
        + rep_vector(square(bym2_spatial_sd), bym2_rank) .* bym2_variances);
    vector[bym2_rank] bym2_width = inv_sqrt(1 + bym2_information .* square(bym2_sds));
    log_density += sum(log(bym2_width));
    vector[bym2_rank] bym2_eps = bym2_width .* bym2_z;
    log_density += -0.5 * dot_self(bym2_eps);
    bym2 = bym2_basis * (bym2_sds .* bym2_eps);
    // -- Likelihood
    vector[n_rows] eta = X * beta
        + bym2[bym2_level]
        + log_exposure;
    // -- Likelihood
    vector[n_rows] row_sd = rep_vector(noise_sd, n_rows);
    vector[n_rows] row_width = inv_sqrt(1 + row_precision .* square(row_sd));
    log_density += sum(log(row_width));
    vector[n_rows] row_pull = row_precision .* row_sd .* square(row_width);
    vector[n_rows] row_own = row_width .* row_z;
    matrix[n_cells, n_states] log_emission;
    for (k in 1:n_states) {
      vector[n_rows] mu = fma(eta, 1.0, sum(level[k:k]));
      vector[n_rows] row_eps = row_own + row_pull .* (row_location - mu);
      mu = mu + row_sd .* row_eps;
      vector[n_rows] row_lp = y .* mu - exp(mu);
      vector[n_rows] score = fma(-0.5, square(row_eps), row_lp);
      if (rows_are_cells) {
        log_emission[:, k] = score;
      } else {
        log_emission[:, k] = csr_matrix_times_vector(n_cells, n_rows,
            cell_rows_values, cell_rows_columns, cell_rows_starts, score);
      }
    }
    vector[n_cells] ceiling = row_ceiling(log_emission);
    matrix[n_cells, n_states] emission
        = exp(log_emission - ceiling * ones_row_vector(n_states));
    log_density += sum(ceiling);
    matrix[n_series, n_states] start = initial[series_initial];
    matrix[n_series, n_states + 1] ends = forward(start, emission, transition);
    log_density += sum(ends[:, n_states + 1]);
  }
}
model {
  // -- Covariates
  beta ~ normal(beta_prior_mean, beta_prior_sd);
  // -- Intercept
  intercept + X_anchor * beta ~ normal(intercept_prior_mean, intercept_prior_sd);
  // -- BYM2
  bym2_sd ~ normal(0, bym2_sd_prior_sd);
  bym2_rho ~ beta(bym2_rho_prior_a, bym2_rho_prior_b);
  // -- Noise
  noise_sd ~ normal(0, noise_sd_prior_sd);
  // -- Regimes
  target += sum((transition_prior - 1) .* log(transition));
  target += sum((initial_prior - 1) .* log(initial));
  target += log_density;
}
