; The points of a grid that lie in a quarter of a circle.
(define (count r x y found)
  (if (< y r)
      (count r x (+ y 1) (if (< (+ (* x x) (* y y)) (* r r)) (+ found 1) found))
      (if (< x r) (count r (+ x 1) 0 found) found)))
(print (count 8000 0 0 0))
