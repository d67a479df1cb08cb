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
