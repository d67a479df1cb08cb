// The log likelihood of one long series, cut into C chunks that run side by side from every
// possible previous state and are then joined. `emission` has the chunks fastest.
real forward_chunked(matrix initial, matrix emission, matrix transition, int C) {
  int K = cols(initial);
  matrix[K * C, K + 1] ends;
  for (k in 1:K) {
    matrix[C, K] start = ones_vector(C) * transition[k];
    start[1] = initial[1];
    ends[(k - 1) * C + 1:k * C] = forward(start, emission, transition);
  }
  row_vector[K] state = initial[1];
  real total = 0;
  for (c in 1:C) {
    matrix[K, K + 1] chunk = ends[linspaced_int_array(K, c, (K - 1) * C + c)];
    vector[K] log_mass = chunk[:, K + 1];
    real shift = log_sum_exp(log_mass);
    row_vector[K] reached = (state .* exp(log_mass - shift)') * chunk[:, 1:K];
    real mass = sum(reached);
    total += shift + log(mass);
    state = reached / mass;
  }
  return total;
}
