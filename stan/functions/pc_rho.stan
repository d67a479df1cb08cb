// Penalised-complexity prior on BYM2's rho, up to a constant: exponential in the distance from
// the unstructured model. `excess` holds the scaled ICAR's non-zero variances, less 1.
real pc_rho_lpdf(real rho, real rate, vector excess) {
  vector[rows(excess)] scaled = rep_vector(rho, rows(excess)) .* excess;
  real divergence = sum(scaled - log1p(scaled));
  real slope = sum(excess .* scaled ./ (1 + scaled));
  return -rate * sqrt(divergence) + log(slope) - 0.5 * log(divergence);
}
