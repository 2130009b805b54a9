parameters { real<lower=0, upper=1> p; simplex[4] q; }
model { p ~ beta(3, 5); 7 ~ binomial(10, p); {15, 4, 2, 3} ~ multinomial(q); }
generated quantities {
  vector[2] risk = [q[3] + q[4], q[2] + q[4]]';
  matrix[2, 3] m = [[11, 12, 13], [21, 22, 23]];
}
