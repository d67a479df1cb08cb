// The stationary distribution, by squaring the lazy chain: a solve would lose the fast layout.
row_vector stationary(matrix transition) {
  int K = cols(transition);
  matrix[K, K] power = 0.5 * (transition + identity_matrix(K));
  for (doubling in 1:36) {
    power = power * power;
  }
  row_vector[K] limit = power[1];
  return limit / sum(limit);
}
