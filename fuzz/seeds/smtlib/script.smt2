(set-logic QF_LRA) ; a comment
(declare-datatype Sky ((sun) (rain)))
(declare-const x Real) (declare-fun |the y| () Real) (declare-const a Bool) (declare-const s Sky)
(define-fun rate () Real 0.5) (set-info :parameter rate)
(define-fun near ((u Real) (v Real)) Bool (< (abs (- u v)) (/ 1 3)))
(assert (! (and (<= 0 x |the y| 1) (=> a (near x |the y|)) (xor a ((_ is sun) s))) :named support))
(assert (let ((d (distinct s (as rain Sky)))) (or d (not a) (= a true))))
(define-fun weight () Real (ite a (exp (* rate x)) (+ (pow x 2) (to_real 1))))
(set-info :query (> x 0.5)) (check-sat) (exit)
