// Independent normals, a simplex and a positive scale, and a ceiling above which it rejects.
data {
  int<lower=0> N;
  vector[N] location;
  vector<lower=0>[N] scale;
  real ceiling;
}
parameters {
  vector[N] x;
  real<lower=0> s;
  simplex[3] p;
  sum_to_zero_vector[4] z;
}
transformed parameters {
  matrix[2, 3] grid = [1, 10]' * (s * p');
}
model {
  if (x[1] > ceiling) reject("x is above the ceiling");
  target += -0.5 * dot_self((x - location) ./ scale);
  target += 2 * log(s) - s + sum(log(p)) - 0.5 * dot_self(z);
}
generated quantities {
  array[2] vector[3] rows_of_grid = {grid[1]', grid[2]'};
  real limit = ceiling;
  real noise = normal_rng(0, 1);
}
