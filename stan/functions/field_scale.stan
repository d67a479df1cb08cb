// About how wide a spatial field's posterior is, in units of its sd. Sampling the field in these
// units centres it just as far as the data pin it down. `information` holds quantiles of the
// areas' precisions, which an unstructured effect dilutes. Any positive value would be exact.
real field_scale(real prior_precision, real field_sd, real unstructured_sd, vector information) {
  int n = rows(information);
  vector[n] diluted = information ./ (1 + rep_vector(square(unstructured_sd), n) .* information);
  return exp(-0.5 * sum(log(prior_precision + square(field_sd) * diluted)) / n);
}
