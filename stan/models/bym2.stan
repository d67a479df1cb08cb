// Written by pgmkit. Fastest when compiled with stanc's --O1.
data {
  // -- Sizes
  int n_rows;  // that have an outcome
  // -- Covariates
  int beta_count;
  vector[beta_count] beta_unit;
  vector[beta_count] beta_prior_mean;
  vector[beta_count] beta_prior_sd;
  matrix[n_rows, beta_count] X;  // centred
  // -- Intercept
  vector[beta_count] X_mean;  // the mean covariates
  vector[beta_count] X_anchor;  // where the prior applies
  real intercept_prior_mean;
  real intercept_prior_sd;
  // -- BYM2
  real bym2_sd_prior_sd;
  real bym2_rho_prior_a;
  real bym2_rho_prior_b;
  int bym2_n;
  array[n_rows] int bym2_level;  // each row's
  vector[bym2_n] bym2_information;  // the data's rough precision
  vector[bym2_n] bym2_location;
  int bym2_weights_size;
  vector[bym2_weights_size] bym2_weights_values;  // the rows' rough precisions, by sparse rows
  array[bym2_weights_size] int bym2_weights_columns;
  array[bym2_n + 1] int bym2_weights_starts;
  int bym2_are_rows;  // one row for each level, in order
  int bym2_rank;
  matrix[bym2_n, bym2_rank] bym2_basis;  // a root of the ICAR's covariance
  matrix[bym2_rank, bym2_n] bym2_squares;
  // -- Outcome
  vector[n_rows] y;
  // -- Likelihood
  vector[n_rows] log_exposure;
}
parameters {
  // -- Covariates
  vector<multiplier=beta_unit>[beta_count] beta;  // slopes
  // -- Intercept
  real level;  // intercept at the mean covariates
  // -- BYM2
  real<lower=0> bym2_sd;  // marginal sd of the effect
  real<lower=0, upper=1> bym2_rho;  // spatial share of the variance
  vector[bym2_n] bym2_own_z;  // standardised unstructured part
  vector[bym2_rank] bym2_z;  // standardised spatial field
}
transformed parameters {
  real intercept;
  vector[bym2_n] bym2;
  real log_density = 0;  // of the effects and the data, up to a constant
  {
    // -- Intercept
    intercept = level - dot_product(X_mean, beta);
    // -- BYM2
    real bym2_spatial_sd = bym2_sd * sqrt(bym2_rho);
    real bym2_own_sd = bym2_sd * sqrt(1 - bym2_rho);
    vector[bym2_n] bym2_own_sds = rep_vector(bym2_own_sd, bym2_n);
    vector[bym2_n] bym2_own_width = inv_sqrt(1 + bym2_information .* square(bym2_own_sds));
    log_density += sum(log(bym2_own_width));
    vector[bym2_n] bym2_diluted = bym2_information .* square(bym2_own_width);
    // -- Likelihood
    vector[n_rows] eta = fma(X * beta, 1.0, level)
        + log_exposure;
    // -- BYM2
    vector[bym2_n] bym2_residual;
    if (bym2_are_rows) {
      bym2_residual = bym2_location - bym2_information .* eta;
    } else {
      bym2_residual = bym2_location
          - csr_matrix_times_vector(bym2_n, n_rows,
        bym2_weights_values, bym2_weights_columns, bym2_weights_starts, eta);
    }
    vector[bym2_rank] bym2_sds = rep_vector(bym2_spatial_sd, bym2_rank);
    vector[bym2_rank] bym2_width = inv_sqrt(1 + (bym2_squares * bym2_diluted) .* square(bym2_sds));
    log_density += sum(log(bym2_width));
    vector[bym2_rank] bym2_pull = bym2_sds .* ((bym2_residual .* square(bym2_own_width))' * bym2_basis)';
    vector[bym2_rank] bym2_eps = bym2_width .* (bym2_z + bym2_width .* bym2_pull);
    log_density += -0.5 * dot_self(bym2_eps);
    vector[bym2_n] bym2_spatial = bym2_basis * (bym2_sds .* bym2_eps);
    vector[bym2_n] bym2_own_eps = bym2_own_width .* (bym2_own_z + bym2_own_width .* bym2_own_sds .* (bym2_residual - bym2_information .* bym2_spatial));
    log_density += -0.5 * dot_self(bym2_own_eps);
    bym2 = bym2_spatial + bym2_own_sds .* bym2_own_eps;
    if (bym2_are_rows) {
      eta = eta + bym2;
    } else {
      eta = eta + bym2[bym2_level];
    }
    // -- Likelihood
    vector[n_rows] mu = eta;
    log_density += dot_product(y, mu);
    log_density -= sum(exp(mu));
  }
}
model {
  // -- Covariates
  beta ~ normal(beta_prior_mean, beta_prior_sd);
  // -- Intercept
  intercept + dot_product(X_anchor, beta) ~ normal(intercept_prior_mean, intercept_prior_sd);
  // -- BYM2
  bym2_sd ~ normal(0, bym2_sd_prior_sd);
  bym2_rho ~ beta(bym2_rho_prior_a, bym2_rho_prior_b);
  target += log_density;
}
