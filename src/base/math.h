#pragma once

// The C library's functions of these names differ in their last bits from one system to the next. These use
// only operations that IEEE 754 defines exactly, so they give the same bits everywhere. Each is within 2 ulp,
// unless it says otherwise.
namespace octavo::base::math {

double exp(double x);
double log(double x);

// For x >= 0. The error grows by 2 ulp for each unit of |y * log(x)|.
double pow(double x, double y);

// The error is below 2^-52, but is not relative.
double tanh(double x);

struct CosSin {
  double cos, sin;
};

// Beyond 2^31, the results are those of another angle.
CosSin cos_sin(double angle);

inline double sigmoid(double x) { return 1 / (1 + exp(-x)); }

// Faster than `exp`, for x <= 88. It is within 3 ulp of a float, and 0 below -87.
float exp_float(float x);

}  // namespace octavo::base::math
