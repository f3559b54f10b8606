#include "backend/openvino/graph/nodes.h"

#include <fmt/format.h>

#include <algorithm>
#include <limits>
#include <optional>

namespace octavo::openvino::nodes {
namespace {

// IR's reader wants a double, so this has the digits of one.
std::string text_of(float number) { return fmt::to_string(static_cast<double>(number)); }

template <class Number>
Value constant(Type type, const Sizes& shape, std::vector<Number> numbers) {
  const auto held = std::make_shared<std::vector<Number>>(std::move(numbers));
  Value value = make_node({"Const"}, {}, {{type, shape}});
  value.node->constant = {value.type(), {held, reinterpret_cast<std::byte*>(held->data())}};
  return value;
}

Value integers(const Sizes& values) { return constant(Type::i64, {std::ssize(values)}, values); }

// The result has the element type of the first input, and its shape unless another is given.
Value compute(Operation operation, const Values& inputs, const std::optional<Sizes>& shape = {}) {
  const TensorType& first = inputs[0].type();
  return make_node(std::move(operation), inputs, {{first.element, shape.value_or(first.shape)}});
}

Value elementwise(std::string_view name, const Value& a, const Value& b) {
  const bool is_first_longer = a.shape().size() >= b.shape().size();
  Sizes shape = (is_first_longer ? a : b).shape();
  const Sizes& other = (is_first_longer ? b : a).shape();
  std::transform(other.rbegin(), other.rend(), shape.rbegin(), shape.rbegin(),
                 [](std::int64_t one, std::int64_t another) { return std::max(one, another); });
  Operation operation{name, 1, {{"auto_broadcast", "numpy"}}};
  if (name == "Divide") operation.attributes.emplace_back("m_pythondiv", "true");
  return compute(operation, {a, b}, shape);
}

Sizes with_size(const Value& x, int axis, std::int64_t size) {
  Sizes shape = x.shape();
  shape[axis < 0 ? shape.size() + axis : axis] = size;
  return shape;
}

// The axes before the last two are those of `a`.
Value product_of(const Value& a, const Value& b, bool transposes_b) {
  return compute({"MatMul", 1, {{"transpose_a", "false"}, {"transpose_b", fmt::to_string(transposes_b)}}},
                 {a, b}, with_size(a, -1, size_of(b, transposes_b ? -2 : -1)));
}

}  // namespace

Value scalar(float value) { return constant(Type::f32, {}, std::vector{value}); }

Value matrix(const std::vector<float>& values, std::int64_t columns) {
  return constant(Type::f32, {std::ssize(values) / columns, columns}, values);
}

Value operator+(const Value& a, const Value& b) { return elementwise("Add", a, b); }

Value operator*(const Value& a, const Value& b) { return elementwise("Multiply", a, b); }

std::int64_t size_of(const Value& x, int axis) {
  return x.shape()[axis < 0 ? x.shape().size() + axis : axis];
}

Value convert(const Value& x, Type type) {
  if (x.type().element == type) return x;
  return make_node({"Convert", 1, {{"destination_type", traits_of(type).name}}}, {x}, {{type, x.shape()}});
}

Value reshape(const Value& x, const Sizes& shape) {
  Sizes known = shape;
  std::ranges::replace(known, -1, count_elements(x.shape()) / -count_elements(shape));
  return compute({"Reshape", 1, {{"special_zero", "false"}}}, {x, integers(shape)}, known);
}

Value transpose(const Value& x, const Sizes& order) {
  Sizes shape;
  for (const std::int64_t axis : order) shape.push_back(x.shape()[axis]);
  return compute({"Transpose"}, {x, integers(order)}, shape);
}

Value concat(const Values& parts, int axis) {
  if (parts.size() == 1) return parts[0];
  std::int64_t total = 0;
  for (const Value& part : parts) total += size_of(part, axis);
  return compute({"Concat", 1, {{"axis", fmt::to_string(axis)}}}, parts, with_size(parts[0], axis, total));
}

Value slice(const Value& x, int axis, std::int64_t begin, std::int64_t end) {
  if (begin == 0 && end == size_of(x, axis)) return x;
  return compute({"Slice", 8}, {x, integers({begin}), integers({end}), integers({1}), integers({axis})},
                 with_size(x, axis, std::min(end, size_of(x, axis)) - begin));
}

Values split(const Value& x, int axis, const Sizes& sizes) {
  if (sizes.size() == 1) return {x};
  std::vector<TensorType> types;
  for (const std::int64_t size : sizes) types.push_back({x.type().element, with_size(x, axis, size)});
  const Value first =
      make_node({"VariadicSplit"}, {x, constant(Type::i64, {}, Sizes{axis}), integers(sizes)}, types);
  Values parts;
  for (std::size_t index = 0; index < sizes.size(); ++index) parts.push_back({first.node, index});
  return parts;
}

Value broadcast(const Value& x, const Sizes& shape) {
  return compute({"Broadcast", 3, {{"mode", "numpy"}}}, {x, integers(shape)}, shape);
}

Value pad_with_zeros(const Value& x, int axis, std::int64_t count) {
  if (count == 0) return x;
  const Sizes shape = with_size(x, axis, count);
  return concat({x, constant(Type::f32, shape, std::vector<float>(count_elements(shape)))}, axis);
}

Value matmul(const Value& a, const Value& b) { return product_of(a, b, /*transposes_b=*/false); }

Value matmul_transposed(const Value& a, const Value& b) { return product_of(a, b, /*transposes_b=*/true); }

Value softmax(const Value& x) { return compute({"SoftMax", 8, {{"axis", "-1"}}}, {x}); }

// The norm and RoPE use the same nodes as exported models do, because those are the patterns that plugins
// fuse.
Value rms_normalise(const Value& x, float epsilon) {
  const Value mean = compute({"ReduceMean", 1, {{"keep_dims", "true"}}},
                             {elementwise("Power", x, scalar(2)), integers({-1})}, with_size(x, -1, 1));
  return x * elementwise("Divide", scalar(1), compute({"Sqrt"}, {mean + scalar(epsilon)}));
}

Value layer_normalise(const Value& x, float epsilon) {
  return compute(
      {"MVN", 6, {{"eps", text_of(epsilon)}, {"normalize_variance", "true"}, {"eps_mode", "INSIDE_SQRT"}}},
      {x, integers({-1})});
}

Value rotate(const Value& x, const Value& cosines, const Value& sines) {
  const int last = static_cast<int>(x.shape().size()) - 1;
  const std::int64_t half = size_of(x, last) / 2;
  const Value high = slice(x, last, half, std::numeric_limits<std::int64_t>::max());
  return x * cosines + concat({high * scalar(-1), slice(x, last, 0, half)}, -1) * sines;
}

Value clamp(const Value& x, float least, float most) {
  return compute({"Clamp", 1, {{"min", text_of(least)}, {"max", text_of(most)}}}, {x});
}

Value sigmoid(const Value& x) { return compute({"Sigmoid"}, {x}); }

Value tanh(const Value& x) { return compute({"Tanh"}, {x}); }

Value relu(const Value& x) { return compute({"ReLU"}, {x}); }

Value silu(const Value& x) { return compute({"Swish", 4}, {x}); }

Value gelu(const Value& x) { return compute({"Gelu", 7, {{"approximation_mode", "TANH"}}}, {x}); }

Value erf_gelu(const Value& x) { return compute({"Gelu", 7, {{"approximation_mode", "ERF"}}}, {x}); }

Value fused_attention(const Value& q, const Value& k, const Value& v, const Value& mask) {
  return compute({"ScaledDotProductAttention", 13, {{"causal", "false"}}}, {q, k, v, mask},
                 with_size(q, -1, size_of(v, -1)));
}

}  // namespace octavo::openvino::nodes
