1rules:
  - "1: F(A, B) & S(A) -> S(B) ^2"
predicates:
  F/2:
    observations: [[a, b, 0.5]]
  S/1:
    targets: &people [[a], [b]]
    evaluations: [AUCEvaluator]
