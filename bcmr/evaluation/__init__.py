"""How good a model is: scores against labels, the neutral band, and the learning curve."""
