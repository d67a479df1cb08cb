// Written by pgmkit. Fastest when compiled with stanc's --O1.
functions {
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

  // The log likelihood of one long series, cut into C chunks that run side by side from every
  // possible previous state and are then joined. `emission` has the chunks fastest.
  real forward_chunked(matrix initial, matrix emission, matrix transition, int C) {
    int K = cols(initial);
    int T = rows(emission) %/% C;
    matrix[K * C, K] next;
    for (k in 1:K) {
      next[(k - 1) * C + 1:k * C] = ones_vector(C) * transition[k];
      next[(k - 1) * C + 1] = initial[1];
    }
    matrix[K * C, K] ends;
    matrix[C, K] log_mass = zeros_vector(C) * initial[1];
    int done = 0;
    // A chain forgets its start. Once the runs agree to ten figures, the first serves for all.
    int forgotten = 0;
    while (done < T) {
      int last = forgotten ? T : min(done + 16, T);
      matrix[C, K + 1] run;
      for (k in 1:K) {
        int from = (k - 1) * C + 1;
        if (k == 1 || !forgotten) {
          run = forward(next[from:k * C], emission[done * C + 1:last * C], transition);
        }
        ends[from:k * C] = run[:, 1:K];
        log_mass[:, k] = log_mass[:, k] + run[:, K + 1];
      }
      done = last;
      if (done < T) {
        next = ends * transition;
        real spread = 0;
        for (k in 2:K) {
          matrix[C, K] other = next[(k - 1) * C + 1:k * C];
          spread += sum(square((other - next[1:C]) ./ (other + next[1:C] + 1e-300)));
        }
        forgotten = spread < 1e-20;
      }
    }
    vector[C] ceiling = row_ceiling(log_mass);
    matrix[C, K] mass = exp(log_mass - ceiling * ones_row_vector(K));
    real total = sum(ceiling);
    if (forgotten) {
      vector[C - 1] joined = (ends[1:C - 1] .* mass[2:C]) * ones_vector(K);
      return total + log(sum(mass[1:1, 1])) + sum(log(joined));
    }
    row_vector[K] state = initial[1];
    for (c in 1:C) {
      row_vector[K] reached = (state .* mass[c]) * ends[linspaced_int_array(K, c, (K - 1) * C + c)];
      real joined = sum(reached);
      total += log(joined);
      state = reached / joined;
    }
    return total;
  }
}
data {
  // -- Sizes
  int n_rows;  // that have an outcome, repeats left out
  int n_states;
  // -- Intercept
  int intercept_count;
  vector[intercept_count] intercept_prior_mean;
  vector[intercept_count] intercept_prior_sd;
  // -- Regimes
  int n_series;
  int n_cells;  // series by steps, padded; series fastest
  int transition_rows;
  matrix[transition_rows, n_states] transition_prior;  // Dirichlet rows
  int initial_rows;
  matrix[initial_rows, n_states] initial_prior;  // Dirichlet rows
  int n_chunks;
  // -- Outcome
  vector[n_rows] y;
  // -- Likelihood
  array[n_cells] int cell_pattern;
  int n_patterns;
  vector[n_patterns] pattern_repeats;  // cells with the same counts
  int rows_are_cells;
  int cell_rows_size;
  vector[cell_rows_size] cell_rows_values;  // each cell's rows, by sparse rows
  array[cell_rows_size] int cell_rows_columns;
  array[n_patterns + 1] int cell_rows_starts;
}
parameters {
  // -- Intercept
  ordered[intercept_count] intercept;  // ascending with the state
  // -- Regimes
  row_stochastic_matrix[transition_rows, n_states] transition;  // each row sums to 1
  row_stochastic_matrix[initial_rows, n_states] initial;  // each row sums to 1
}
transformed parameters {
  real log_density = 0;  // of the effects and the data, up to a constant
  {
    // -- Likelihood
    matrix[n_patterns, n_states] log_emission;
    for (k in 1:n_states) {
      vector[n_rows] mu = rep_vector(sum(intercept[k:k]), n_rows);
      vector[n_rows] row_lp = y .* mu - exp(mu);
      vector[n_rows] score = row_lp;
      if (rows_are_cells) {
        log_emission[:, k] = score;
      } else {
        log_emission[:, k] = csr_matrix_times_vector(n_patterns, n_rows,
            cell_rows_values, cell_rows_columns, cell_rows_starts, score);
      }
    }
    vector[n_patterns] ceiling = row_ceiling(log_emission);
    matrix[n_cells, n_states] emission
        = exp(log_emission - ceiling * ones_row_vector(n_states))[cell_pattern];
    log_density += dot_product(pattern_repeats, ceiling);
    log_density += forward_chunked(initial, emission, transition, n_chunks);
  }
}
model {
  // -- Intercept
  intercept ~ normal(intercept_prior_mean, intercept_prior_sd);
  // -- Regimes
  target += sum((transition_prior - 1) .* log(transition));
  target += sum((initial_prior - 1) .* log(initial));
  target += log_density;
}
