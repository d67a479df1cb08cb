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
