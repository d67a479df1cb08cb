// Written by pgmkit. Fastest when compiled with stanc's --O1.
data {
  // -- Sizes
  int n_rows;  // that have an outcome
  // -- Covariates
  int beta_count;
  vector[beta_count] beta_unit;
  vector[beta_count] beta_prior_mean;
  vector[beta_count] beta_prior_sd;
  matrix[n_rows, beta_count] X;
  // -- BYM2 with a scale for each period
  int bym2_sd_count;
  vector[bym2_sd_count] bym2_sd_prior_sd;
  int bym2_rho_count;
  vector[bym2_rho_count] bym2_rho_prior_a;
  vector[bym2_rho_count] bym2_rho_prior_b;
  array[n_rows] int bym2_area;
  array[n_rows] int bym2_period;
  int bym2_n;
  int bym2_rank;
  matrix[bym2_n, bym2_rank] bym2_basis;  // of a scaled ICAR
  // -- Random walk of order 1
  real rw1_sd_fixed;
  int rw1_n;
  array[n_rows] int rw1_level;  // each row's
  vector[n_rows] rw1_covariate;
  int rw1_length;
  int rw1_rank;
  matrix[rw1_length, rw1_rank] rw1_basis;  // a root of the covariance
  vector[rw1_rank] rw1_information;  // the data's rough precision
  // -- Independent effects
  real iid_sd_fixed;
  int iid_n;
  array[n_rows] int iid_level;  // each row's
  vector[iid_n] iid_information;  // the data's rough precision
  vector[iid_n] iid_location;
  int iid_weights_size;
  vector[iid_weights_size] iid_weights_values;  // the rows' rough precisions, by sparse rows
  array[iid_weights_size] int iid_weights_columns;
  array[iid_n + 1] int iid_weights_starts;
  int iid_are_rows;  // one row for each level, in order
  // -- Outcome
  vector[n_rows] y;
  // -- Likelihood
  vector[n_rows] log_exposure;
  vector[n_rows] row_precision;  // rough, from the data alone
  vector[n_rows] row_location;
}
parameters {
  // -- Covariates
  vector<multiplier=beta_unit>[beta_count] beta;  // slopes
  // -- BYM2 with a scale for each period
  vector<lower=0>[bym2_sd_count] bym2_sd;  // marginal sd in each period
  vector<lower=0, upper=1>[bym2_rho_count] bym2_rho;  // spatial share of the variance
  vector[bym2_rank] bym2_z;  // phi's coefficients
  // -- Random walk of order 1
  vector[rw1_rank] rw1_z;  // standardised coefficients
  // -- Independent effects
  vector[iid_n] iid_own_z;  // standardised unstructured part
  // -- Likelihood
  vector[n_rows] row_z;  // each row's standardised noise
}
transformed parameters {
  vector[bym2_n] bym2;  // phi / sqrt(s)
  real rw1_sd;  // of a step
  vector[rw1_n] rw1;
  real iid_sd;  // between levels
  vector[iid_n] iid;
  real log_density = 0;  // of the effects and the data, up to a constant
  {
    // -- BYM2 with a scale for each period
    bym2 = bym2_basis * bym2_z;
    log_density += -0.5 * dot_self(bym2_z);
    // -- Random walk of order 1
    rw1_sd = rw1_sd_fixed;
    vector[rw1_rank] rw1_sds = rep_vector(rw1_sd, rw1_rank);
    vector[rw1_rank] rw1_width = inv_sqrt(1 + rw1_information .* square(rw1_sds));
    log_density += sum(log(rw1_width));
    vector[rw1_rank] rw1_eps = rw1_width .* rw1_z;
    log_density += -0.5 * dot_self(rw1_eps);
    rw1 = rw1_basis * (rw1_sds .* rw1_eps);
    // -- Independent effects
    iid_sd = iid_sd_fixed;
    vector[iid_n] iid_own_sds = rep_vector(iid_sd, iid_n);
    vector[iid_n] iid_own_width = inv_sqrt(1 + iid_information .* square(iid_own_sds));
    log_density += sum(log(iid_own_width));
    // -- Likelihood
    vector[n_rows] eta = X * beta
        + (bym2_sd .* sqrt(bym2_rho))[bym2_period] .* bym2[bym2_area]
        + rw1_covariate .* rw1[rw1_level]
        + log_exposure;
    // -- Independent effects
    vector[iid_n] iid_residual;
    if (iid_are_rows) {
      iid_residual = iid_location - iid_information .* eta;
    } else {
      iid_residual = iid_location
          - csr_matrix_times_vector(iid_n, n_rows,
        iid_weights_values, iid_weights_columns, iid_weights_starts, eta);
    }
    vector[iid_n] iid_own_eps = iid_own_width .* (iid_own_z + iid_own_width .* iid_own_sds .* iid_residual);
    log_density += -0.5 * dot_self(iid_own_eps);
    iid = iid_own_sds .* iid_own_eps;
    if (iid_are_rows) {
      eta = eta + iid;
    } else {
      eta = eta + iid[iid_level];
    }
    // -- Likelihood
    vector[n_rows] row_sd = (bym2_sd .* sqrt(1 - bym2_rho))[bym2_period];
    vector[n_rows] row_width = inv_sqrt(1 + row_precision .* square(row_sd));
    log_density += sum(log(row_width));
    vector[n_rows] row_pull = row_precision .* row_sd .* square(row_width);
    vector[n_rows] row_own = row_width .* row_z;
    vector[n_rows] mu = eta;
    vector[n_rows] row_eps = row_own + row_pull .* (row_location - mu);
    mu = mu + row_sd .* row_eps;
    log_density += dot_product(y, mu);
    log_density -= sum(exp(mu));
    log_density += -0.5 * dot_self(row_eps);
  }
}
model {
  // -- Covariates
  beta ~ normal(beta_prior_mean, beta_prior_sd);
  // -- BYM2 with a scale for each period
  bym2_sd ~ normal(0, bym2_sd_prior_sd);
  bym2_rho ~ beta(bym2_rho_prior_a, bym2_rho_prior_b);
  target += log_density;
}
