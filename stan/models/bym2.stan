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
  vector[bym2_n] bym2_sketch;  // a guess at the field
  vector[bym2_n] bym2_sketch_squares;
  vector[bym2_n] bym2_sketch_products;  // with the residuals
  real bym2_sketch_energy;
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
  vector[bym2_n] bym2_own_location;
  int bym2_own_weights_size;
  vector[bym2_own_weights_size] bym2_own_weights_values;  // the rows' rough precisions, by sparse rows
  array[bym2_own_weights_size] int bym2_own_weights_columns;
  array[bym2_n + 1] int bym2_own_weights_starts;
  int bym2_are_rows;  // one row for each level, in order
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
  vector[bym2_n] bym2_z;  // standardised spatial field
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
    real bym2_multiple = bym2_spatial_sd * dot_product(bym2_diluted, bym2_sketch_products)
        / (bym2_sketch_energy
           + square(bym2_spatial_sd) * dot_product(bym2_diluted, bym2_sketch_squares));
    vector[bym2_n] bym2_width = inv_sqrt(bym2_smoothing
        + rep_vector(square(bym2_spatial_sd * bym2_mean_scale), bym2_n) .* bym2_diluted);
    vector[bym2_n] bym2_free = bym2_width .* bym2_z + rep_vector(bym2_multiple, bym2_n) .* bym2_sketch;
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
    // -- Likelihood
    vector[n_rows] eta = X * beta
        + rep_vector(level, n_rows)
        + log_exposure;
    // -- BYM2
    vector[bym2_n] bym2_own_residual;
    if (bym2_are_rows) {
      bym2_own_residual = bym2_own_location - bym2_information .* (eta + bym2_spatial);
    } else {
      bym2_own_residual = bym2_own_location - bym2_information .* bym2_spatial
          - csr_matrix_times_vector(bym2_n, n_rows,
        bym2_own_weights_values, bym2_own_weights_columns, bym2_own_weights_starts, eta);
    }
    vector[bym2_n] bym2_own_eps = bym2_own_width .* (bym2_own_z + bym2_own_width .* bym2_own_sds .* bym2_own_residual);
    log_density += -0.5 * dot_self(bym2_own_eps);
    bym2 = bym2_spatial + bym2_own_sds .* bym2_own_eps;
    if (bym2_are_rows) {
      eta = eta + bym2;
    } else {
      eta = eta + bym2[bym2_level];
    }
    // -- Likelihood
    vector[n_rows] mu = eta;
    vector[n_rows] row_lp = y .* mu - exp(mu);
    log_density += sum(row_lp);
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
