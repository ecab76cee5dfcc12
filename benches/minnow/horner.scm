; The sum of a quadratic over 0 to 999, again and again.
(define (sum x total) (if (< x 1000) (sum (+ x 1) (+ total (+ (* (- (* 3 x) 7) x) 11))) total))
(define (repeat n total) (if (= n 0) total (repeat (- n 1) (sum 0 total))))
(print (repeat 70000 0))
