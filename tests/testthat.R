library(testthat)
library(lapmap)

test_check("lapmap")
