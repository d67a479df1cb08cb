// The log likelihood of many series whose transitions differ. Each row of `moves` is one
// flattened transition matrix: for a series, or for a series and the step that it leads into.
real forward_varying(matrix start, matrix emission, matrix moves, matrix from, matrix to) {
  int S = rows(start);
  int K = cols(start);
  int stride = rows(moves) > S ? S : 0;
  matrix[S, K] alpha = start .* emission[1:S];
  real total = 0;
  for (t in 1:rows(emission) %/% S - 1) {
    if (t % 8 == 1) {
      vector[S] mass = alpha * ones_vector(K);
      total += sum(log(mass));
      alpha = alpha ./ (mass * ones_row_vector(K));
    }
    matrix[S, K * K] flow = (alpha * from) .* moves[t * stride + 1:t * stride + S];
    alpha = (flow * to) .* emission[t * S + 1:(t + 1) * S];
  }
  return total + sum(log(alpha * ones_vector(K)));
}
