"""The slalom: a two-link arm carries a cup between posts, on either side of the first.

The bench is from the lesson "Commit: action chunks" of the series *Training a Robot Model*
(jacobljh/jiahuanglin.github.io).
Lengths are in metres and angles in radians.
"""
