#include "backend/openvino/module/nodes.h"

#include <limits>
#include <openvino/op/add.hpp>
#include <openvino/op/broadcast.hpp>
#include <openvino/op/clamp.hpp>
#include <openvino/op/concat.hpp>
#include <openvino/op/constant.hpp>
#include <openvino/op/convert.hpp>
#include <openvino/op/divide.hpp>
#include <openvino/op/gelu.hpp>
#include <openvino/op/matmul.hpp>
#include <openvino/op/multiply.hpp>
#include <openvino/op/mvn.hpp>
#include <openvino/op/power.hpp>
#include <openvino/op/reduce_mean.hpp>
#include <openvino/op/relu.hpp>
#include <openvino/op/reshape.hpp>
#include <openvino/op/scaled_dot_product_attention.hpp>
#include <openvino/op/sigmoid.hpp>
#include <openvino/op/slice.hpp>
#include <openvino/op/softmax.hpp>
#include <openvino/op/sqrt.hpp>
#include <openvino/op/swish.hpp>
#include <openvino/op/tanh.hpp>
#include <openvino/op/transpose.hpp>
#include <openvino/op/variadic_split.hpp>

namespace octavo::openvino::nodes {
namespace {

using namespace ov::op;

template <class Op, class... Arguments>
std::shared_ptr<ov::Node> make(const Arguments&... arguments) {
  return std::shared_ptr<ov::Node>(new Op(arguments...));
}

Value constant(ov::element::Type type, const ov::Shape& shape, const void* data) {
  return make<v0::Constant>(type, shape, data);
}

Value integers(const Sizes& values) { return constant(ov::element::i64, {values.size()}, values.data()); }

}  // namespace

Value scalar(float value) { return constant(ov::element::f32, {}, &value); }

Value matrix(const std::vector<float>& values, std::size_t columns) {
  return constant(ov::element::f32, {values.size() / columns, columns}, values.data());
}

Value operator+(const Value& a, const Value& b) { return make<v1::Add>(a, b); }

Value operator*(const Value& a, const Value& b) { return make<v1::Multiply>(a, b); }

std::int64_t size_of(const Value& x, int axis) { return static_cast<std::int64_t>(x.get_shape()[axis]); }

Value convert(const Value& x, ov::element::Type type) {
  return x.get_element_type() == type ? x : make<v0::Convert>(x, type);
}

Value reshape(const Value& x, const Sizes& shape) { return make<v1::Reshape>(x, integers(shape), false); }

Value transpose(const Value& x, const Sizes& order) { return make<v1::Transpose>(x, integers(order)); }

Value concat(const ov::OutputVector& parts, int axis) {
  return parts.size() == 1 ? parts[0] : make<v0::Concat>(parts, axis);
}

Value slice(const Value& x, int axis, std::int64_t begin, std::int64_t end) {
  if (begin == 0 && end == size_of(x, axis)) return x;
  return make<v8::Slice>(x, integers({begin}), integers({end}), integers({1}), integers({axis}));
}

ov::OutputVector split(const Value& x, int axis, const Sizes& sizes) {
  const std::int64_t along = axis;
  if (sizes.size() == 1) return {x};
  return make<v1::VariadicSplit>(x, constant(ov::element::i64, {}, &along), integers(sizes))->outputs();
}

Value broadcast(const Value& x, const Sizes& shape) { return make<v3::Broadcast>(x, integers(shape)); }

Value pad_with_zeros(const Value& x, int axis, std::size_t count) {
  if (count == 0) return x;
  ov::Shape shape = x.get_shape();
  shape[axis] = count;
  return concat({x, constant(ov::element::f32, shape, std::vector<float>(ov::shape_size(shape)).data())},
                axis);
}

Value matmul(const Value& a, const Value& b) { return make<v0::MatMul>(a, b, false, false); }

Value matmul_transposed(const Value& a, const Value& b) { return make<v0::MatMul>(a, b, false, true); }

Value softmax(const Value& x) { return make<v8::Softmax>(x, -1); }

// The norm and RoPE use the same nodes as exported models do, because those are the patterns that plugins
// fuse.
Value rms_normalise(const Value& x, float epsilon) {
  const Value mean = make<v1::ReduceMean>(make<v1::Power>(x, scalar(2)), integers({-1}), true);
  return x * make<v1::Divide>(scalar(1), make<v0::Sqrt>(mean + scalar(epsilon)));
}

Value layer_normalise(const Value& x, float epsilon) {
  return make<v6::MVN>(x, integers({-1}), true, epsilon, MVNEpsMode::INSIDE_SQRT);
}

Value rotate(const Value& x, const Value& cosines, const Value& sines) {
  const int last = static_cast<int>(x.get_shape().size()) - 1;
  const auto half = static_cast<std::int64_t>(x.get_shape().back() / 2);
  const Value high = slice(x, last, half, std::numeric_limits<std::int64_t>::max());
  return x * cosines + concat({high * scalar(-1), slice(x, last, 0, half)}, -1) * sines;
}

Value clamp(const Value& x, float least, float most) { return make<v0::Clamp>(x, least, most); }

Value sigmoid(const Value& x) { return make<v0::Sigmoid>(x); }

Value tanh(const Value& x) { return make<v0::Tanh>(x); }

Value relu(const Value& x) { return make<v0::Relu>(x); }

Value silu(const Value& x) { return make<v4::Swish>(x); }

Value gelu(const Value& x) { return make<v7::Gelu>(x, GeluApproximationMode::TANH); }

Value erf_gelu(const Value& x) { return make<v7::Gelu>(x, GeluApproximationMode::ERF); }

Value fused_attention(const Value& q, const Value& k, const Value& v, const Value& mask) {
  return make<v13::ScaledDotProductAttention>(q, k, v, mask, false);
}

}  // namespace octavo::openvino::nodes
