// Written by pgmkit. Fastest when compiled with stanc's --O1.
data {
  // -- Sizes
  int n_rows;  // cells of the grid, its first column fastest
  // -- Covariates
  int beta_count;
  vector[beta_count] beta_unit;
  vector[beta_count] beta_prior_mean;
  vector[beta_count] beta_prior_sd;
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
  vector[bym2_n] bym2_information;  // the data's rough precision
  vector[bym2_n] bym2_location;
  vector[bym2_n] bym2_sketch;  // a guess at the field
  vector[bym2_n] bym2_sketch_squares;
  vector[bym2_n] bym2_sketch_products;  // with the residuals
  real bym2_sketch_energy;
  matrix[bym2_n, 2] bym2_misfit;  // the residuals, and minus the sketch
  vector[bym2_n] bym2_resistance;  // the prior's, to the sketch
  int bym2_n_borders;
  array[bym2_n_borders] int bym2_from;  // the two sides of each border
  array[bym2_n_borders] int bym2_to;
  vector[bym2_n] bym2_smoothing;  // the field's rough precision
  array[bym2_n] int bym2_component;
  int bym2_n_components;
  vector[bym2_n_components] bym2_share;  // 1 / size, or 0 for an island
  vector[bym2_n_components] bym2_root_size;
  vector[bym2_n] bym2_scale;  // 1 / sqrt(scaling factor)
  real bym2_mean_scale;
  int bym2_members_size;
  vector[bym2_members_size] bym2_members_values;  // each component's areas, by sparse rows
  array[bym2_members_size] int bym2_members_columns;
  array[bym2_n_components + 1] int bym2_members_starts;
  // -- Random walk of order 1
  real rw1_sd_prior_sd;
  int rw1_n;
  int rw1_length;
  int rw1_rank;
  matrix[rw1_length, rw1_rank] rw1_basis;  // a root of the covariance
  vector[rw1_rank] rw1_information;  // the data's rough precision
  // -- Outcome
  real family_shape_prior_log_mean;
  real family_shape_prior_log_sd;
  int n_counts;
  vector[n_counts] count;  // the distinct counts
  vector[n_counts] count_repeats;
  vector[n_rows] y;
  // -- Likelihood
  int n_first;
  vector[n_first] y_first;  // the counts' sums by the first column
  matrix[n_first, beta_count] X_first;
  int n_second;
  vector[n_second] y_second;  // the counts' sums by the second column
  matrix[n_second, beta_count] X_second;
  matrix[n_first, n_second] weights;  // the rows' rough precisions
  matrix[n_first, beta_count] weighted_X;
  vector[n_rows] exposure;  // 0 in an empty cell
  int X_rows;
  matrix[X_rows, beta_count] X;  // covariates that vary with both columns, if any do
  vector[beta_count] y_X;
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
  vector[bym2_n] bym2_z;  // standardised spatial field
  // -- Random walk of order 1
  real<lower=0> rw1_sd;  // of a step
  vector[rw1_rank] rw1_z;  // standardised coefficients
  // -- Outcome
  real<lower=0> family_shape;  // variance = mean + mean^2 / shape
}
transformed parameters {
  real intercept;
  vector[bym2_n] bym2;
  vector[rw1_n] rw1;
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
    real bym2_multiple = bym2_spatial_sd * dot_product(bym2_diluted, bym2_sketch_products)
        / (bym2_sketch_energy
           + square(bym2_spatial_sd) * dot_product(bym2_diluted, bym2_sketch_squares));
    vector[bym2_n] bym2_multiples = rep_vector(bym2_multiple, bym2_n);
    vector[bym2_n] bym2_force = bym2_diluted .* (rep_vector(bym2_spatial_sd, bym2_n) .* bym2_misfit[:, 1]
        + rep_vector(square(bym2_spatial_sd) * bym2_multiple, bym2_n) .* bym2_misfit[:, 2])
        - bym2_multiples .* bym2_resistance;
    vector[bym2_n] bym2_width = inv_sqrt(bym2_smoothing
        + rep_vector(square(bym2_spatial_sd * bym2_mean_scale), bym2_n) .* bym2_diluted);
    vector[bym2_n] bym2_free = bym2_width .* bym2_z + bym2_multiples .* bym2_sketch + square(bym2_width) .* bym2_force;
    log_density += sum(log(bym2_width));
    vector[bym2_n_components] bym2_totals;
    vector[bym2_n] bym2_field;
    if (bym2_n_components == 1) {
      bym2_totals = rep_vector(sum(bym2_free), 1);
      bym2_field = bym2_free - rep_vector(dot_product(bym2_share, bym2_totals), bym2_n);
    } else {
      bym2_totals = csr_matrix_times_vector(bym2_n_components, bym2_n,
        bym2_members_values, bym2_members_columns, bym2_members_starts, bym2_free);
      bym2_field = bym2_free - (bym2_share .* bym2_totals)[bym2_component];
    }
    log_density += -0.5 * (dot_self(bym2_free[bym2_from] - bym2_free[bym2_to])
        + dot_self(bym2_totals ./ bym2_root_size));
    vector[bym2_n] bym2_spatial = rep_vector(bym2_spatial_sd, bym2_n) .* bym2_scale .* bym2_field;
    // -- Random walk of order 1
    vector[rw1_rank] rw1_sds = rep_vector(rw1_sd, rw1_rank);
    vector[rw1_rank] rw1_width = inv_sqrt(1 + rw1_information .* square(rw1_sds));
    log_density += sum(log(rw1_width));
    vector[rw1_rank] rw1_eps = rw1_width .* rw1_z;
    log_density += -0.5 * dot_self(rw1_eps);
    rw1 = rw1_basis * (rw1_sds .* rw1_eps);
    // -- Likelihood
    vector[n_first] eta_first = fma(X_first * beta, 1.0, level);
    vector[n_second] eta_second = rw1
        + X_second * beta;
    vector[n_first] weighted_rest = weights * eta_second + weighted_X * beta;
    // -- BYM2
    vector[bym2_n] bym2_residual = bym2_location - bym2_information .* eta_first
        - weighted_rest;
    vector[bym2_n] bym2_own_eps = bym2_own_width .* (bym2_own_z + bym2_own_width .* bym2_own_sds .* (bym2_residual - bym2_information .* bym2_spatial));
    log_density += -0.5 * dot_self(bym2_own_eps);
    bym2 = bym2_spatial + bym2_own_sds .* bym2_own_eps;
    eta_first = eta_first + bym2;
    // -- Likelihood
    log_density += dot_product(y_first, eta_first) + dot_product(y_second, eta_second);
    vector[n_rows] risk = to_vector(exp(eta_first) * exp(eta_second)');
    if (X_rows) {
      log_density += dot_product(y_X, beta);
      risk = risk .* exp(X * beta);
    }
    vector[n_counts] count_shape = rep_vector(family_shape, n_counts);
    vector[n_counts] by_count = lgamma(count + count_shape) - lgamma(count_shape)
        + count_shape .* log(count_shape);
    vector[n_rows] log_total = log(fma(risk, exposure, family_shape));
    log_density += dot_product(count_repeats, by_count)
        - dot_product(y, log_total) - family_shape * sum(log_total);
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
  // -- Random walk of order 1
  rw1_sd ~ normal(0, rw1_sd_prior_sd);
  // -- Outcome
  family_shape ~ lognormal(family_shape_prior_log_mean, family_shape_prior_log_sd);
  target += log_density;
}
