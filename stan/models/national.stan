// Written by pgmkit. Fastest when compiled with stanc's --O1.
data {
  // -- Sizes
  int n_rows;  // that have an outcome
  // -- Intercept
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
  // -- Random walk of order 1
  real rw1_sd_prior_sd;
  int rw1_n;
  array[n_rows] int rw1_level;  // each row's
  int rw1_length;
  int rw1_rank;
  matrix[rw1_length, rw1_rank] rw1_basis;  // a root of the covariance
  vector[rw1_rank] rw1_information;  // the data's rough precision
  // -- Outcome
  real family_shape_prior_log_mean;
  real family_shape_prior_log_sd;
  vector[n_rows] y;
  int n_counts;
  vector[n_counts] count;  // the distinct counts
  vector[n_counts] count_repeats;
  // -- Likelihood
  vector[n_rows] log_exposure;
}
parameters {
  // -- Intercept
  real intercept;  // intercept
  // -- BYM2
  real<lower=0> bym2_sd;  // marginal sd of the effect
  real<lower=0, upper=1> bym2_rho;  // spatial share of the variance
  vector[bym2_n] bym2_own_z;  // standardised unstructured part
  vector[bym2_rank] bym2_z;  // standardised spatial field
  // -- Random walk of order 1
  real<lower=0> rw1_sd;  // of a step
  vector[rw1_rank] rw1_z;  // standardised coefficients
  // -- Outcome
  real<lower=0> family_shape;  // variance = mean + mean^2 / shape
}
transformed parameters {
  vector[bym2_n] bym2;
  vector[rw1_n] rw1;
  real log_density = 0;  // of the effects and the data, up to a constant
  {
    // -- BYM2
    real bym2_spatial_sd = bym2_sd * sqrt(bym2_rho);
    real bym2_own_sd = bym2_sd * sqrt(1 - bym2_rho);
    vector[bym2_n] bym2_own_sds = rep_vector(bym2_own_sd, bym2_n);
    vector[bym2_n] bym2_own_width = inv_sqrt(1 + bym2_information .* square(bym2_own_sds));
    log_density += sum(log(bym2_own_width));
    vector[bym2_n] bym2_diluted = bym2_information .* square(bym2_own_width);
    // -- Random walk of order 1
    vector[rw1_rank] rw1_sds = rep_vector(rw1_sd, rw1_rank);
    vector[rw1_rank] rw1_width = inv_sqrt(1 + rw1_information .* square(rw1_sds));
    log_density += sum(log(rw1_width));
    vector[rw1_rank] rw1_eps = rw1_width .* rw1_z;
    log_density += -0.5 * dot_self(rw1_eps);
    rw1 = rw1_basis * (rw1_sds .* rw1_eps);
    // -- Likelihood
    vector[n_rows] eta = fma(rw1[rw1_level], 1.0, intercept)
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
    vector[n_counts] count_shape = rep_vector(family_shape, n_counts);
    vector[n_counts] by_count = lgamma(count + count_shape) - lgamma(count_shape)
        + count_shape .* log(count_shape);
    vector[n_rows] log_total = log(fma(exp(mu), 1.0, family_shape));
    log_density += dot_product(count_repeats, by_count) + dot_product(y, mu)
        - dot_product(y, log_total) - family_shape * sum(log_total);
  }
}
model {
  // -- Intercept
  intercept ~ normal(intercept_prior_mean, intercept_prior_sd);
  // -- BYM2
  bym2_sd ~ normal(0, bym2_sd_prior_sd);
  bym2_rho ~ beta(bym2_rho_prior_a, bym2_rho_prior_b);
  // -- Random walk of order 1
  rw1_sd ~ normal(0, rw1_sd_prior_sd);
  // -- Outcome
  family_shape ~ lognormal(family_shape_prior_log_mean, family_shape_prior_log_sd);
  target += log_density;
}
