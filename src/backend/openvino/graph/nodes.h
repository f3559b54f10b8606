#pragma once

#include "backend/openvino/graph/node.h"

// OpenVINO's operations as plain functions, so that a graph reads like the arithmetic that it does.
namespace octavo::openvino::nodes {

Value scalar(float value);
Value matrix(const std::vector<float>& values, std::int64_t columns);

// These broadcast as NumPy does.
Value operator+(const Value& a, const Value& b);
Value operator*(const Value& a, const Value& b);

// A negative axis counts from the last, and one size of a new shape may be -1.
std::int64_t size_of(const Value& x, int axis);
Value convert(const Value& x, Type type);
Value reshape(const Value& x, const Sizes& shape);
Value transpose(const Value& x, const Sizes& order);
Value concat(const Values& parts, int axis);
Value slice(const Value& x, int axis, std::int64_t begin, std::int64_t end);
Values split(const Value& x, int axis, const Sizes& sizes);
Value broadcast(const Value& x, const Sizes& shape);
Value pad_with_zeros(const Value& x, int axis, std::int64_t count);

Value matmul(const Value& a, const Value& b);
Value matmul_transposed(const Value& a, const Value& b);

// These work along the last axis.
Value softmax(const Value& x);
Value rms_normalise(const Value& x, float epsilon);
Value layer_normalise(const Value& x, float epsilon);
Value rotate(const Value& x, const Value& cosines, const Value& sines);  // RoPE.

Value clamp(const Value& x, float least, float most);
Value sigmoid(const Value& x);
Value tanh(const Value& x);
Value relu(const Value& x);
Value silu(const Value& x);
Value gelu(const Value& x);  // The tanh form.
Value erf_gelu(const Value& x);
Value fused_attention(const Value& q, const Value& k, const Value& v, const Value& mask);

}  // namespace octavo::openvino::nodes
