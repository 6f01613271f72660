# Which reviews are fake, and who is a spammer? A classifier has scored the text of each review.
# The weights are learned from last month's reviews, whose truth is known. All data are made up.
rules:
  - "2: Flagged(R) -> Fake(R) ^2"
  - "2: Wrote(U, R) & Fake(R) -> Spammer(U) ^2"
  - "2: Wrote(U, R) & Spammer(U) -> Fake(R) ^2"
  - "1: !Fake(R) ^2"
  - "Verified(U) -> !Spammer(U) ."

predicates:
  Wrote/2:
    observations:
      learn: [[u1, r1], [u1, r2], [u2, r3], [u2, r4], [u3, r5], [u3, r6], [u4, r7], [u4, r8]]
      infer: [[u5, r9], [u5, r10], [u5, r11], [u6, r12], [u6, r13]]
  Flagged/1:
    observations:
      learn: [[r1, 0.9], [r2, 0.7], [r3, 0.2], [r4, 0.4], [r5, 0.8], [r6, 0.3], [r7, 0.1], [r8, 0.5]]
      infer: [[r9, 0.95], [r10, 0.85], [r11, 0.35], [r12, 0.55], [r13, 0.1]]
  Verified/1:
    observations:
      learn: [[u2, 0.8]]
      infer: [[u6, 0.8]]
  Spammer/1:
    targets:
      learn: [[u1], [u2], [u3], [u4]]
      infer: [[u5], [u6]]
    truth:
      learn: [[u1, 0.9], [u2, 0.1], [u3, 0.6], [u4, 0.2]]
  Fake/1:
    targets:
      learn: [[r1], [r2], [r3], [r4], [r5], [r6], [r7], [r8]]
      infer: [[r9], [r10], [r11], [r12], [r13]]
    truth:
      learn: [[r1, 0.9], [r2, 0.8], [r3, 0.1], [r4, 0.2], [r5, 0.6], [r6, 0.4], [r7, 0.1], [r8, 0.3]]
      infer: [[r9, 0.9], [r10, 0.8], [r11, 0.6], [r12, 0.3], [r13, 0.1]]
    evaluations: [AUCEvaluator]
