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
