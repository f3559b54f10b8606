#include "backend/openvino/graph/weights.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/fail.h"
#include "base/half.h"
#include "base/os/system.h"

namespace octavo::openvino {

using namespace nodes;

base::LazyMemory copy_embedding(model::Model& model) {
  model::Matrix& matrix = model.linears.at(model::Role::embedding).weight;
  base::LazyMemory copy(matrix.rows * matrix.row_bytes());
  std::vector<std::byte> made;
  for (int row = 0; row < matrix.rows; ++row)
    std::copy_n(matrix.read_row(row, made), matrix.row_bytes(), copy.data() + row * matrix.row_bytes());
  if (model.evict) model.evict(matrix.data);
  matrix = {matrix.type, matrix.rows, matrix.columns, {copy.data(), copy.size()}};
  return copy;
}

Weights::Weights(const model::Model& model, const Settings& settings, DeviceMemory& memory)
    : model_(model), settings_(settings), memory_(memory), pool_(settings.prefill.threads) {
  for (const auto& [id, linear] : model.linears) {
    if (id.role == model::Role::embedding || id.role == model::Role::layer_embedding)
      continue;  // The host looks them up.
    bytes_[format_of(id).name()] += bytes_in(format_of(id), linear.weight);
  }
  if (bytes() > base::usable_memory()) {
    fail(ErrorKind::out_of_memory,
         "the weights take {} as {}, and this machine has {}; use weights q4 or a smaller model",
         base::format_bytes(bytes()), description(), base::format_bytes(base::usable_memory()));
  }
}

MatrixFormat Weights::format_of(model::WeightId id) const {
  return choose_format(model_.linears.at(id), id.role, settings_);
}

std::size_t Weights::bytes() const {
  std::size_t total = 0;
  for (const auto& entry : bytes_) total += entry.second;
  return total;
}

std::string Weights::description() const {
  std::multimap<std::size_t, std::string, std::greater<>> largest_first;
  for (const auto& entry : bytes_) largest_first.emplace(entry.second, entry.first);
  std::string text;
  for (const auto& entry : largest_first) text += (text.empty() ? "" : "+") + entry.second;
  return text;
}

Value Weights::input(Trace& trace, int index) const {
  return trace.raw_input({Port::weight, 0, index}, entries_[index].type);
}

std::vector<model::WeightId> Weights::stack_of(model::WeightId id) const {
  using model::Role;
  std::vector<model::WeightId> ids;
  if (id.role == Role::gate || id.role == Role::up)
    ids = {{id.layer, Role::gate, id.expert}, {id.layer, Role::up, id.expert}};
  if (id.role <= Role::v && !model_.spec.attention(id.layer).kv_source)
    ids = {{id.layer, Role::q}, {id.layer, Role::k}, {id.layer, Role::v}};
  const auto fits = [&](model::WeightId other) {
    return model_.linears.contains(other) && format_of(other) == format_of(id);
  };
  const bool is_stacked = settings_.prefill.is_npu() && settings_.generate.is_npu() && !ids.empty() &&
                          std::ranges::all_of(ids, fits);
  return is_stacked ? ids : std::vector{id};
}

int Weights::rows_in(std::span<const model::WeightId> ids) const {
  int rows = 0;
  for (const model::WeightId id : ids) rows += model_.linears.at(id).weight.rows;
  return rows;
}

Value Weights::multiply(Trace& trace, const Value& x, model::WeightId id) {
  const std::vector<model::WeightId> ids = stack_of(id);
  return multiply_rows(trace, x, id, rows_in({ids.begin(), std::ranges::find(ids, id)}), rows_in({&id, 1}));
}

Value Weights::multiply_stack(Trace& trace, const Value& x, model::WeightId id) {
  return multiply_rows(trace, x, id, 0, rows_in(stack_of(id)));
}

Value Weights::multiply_rows(Trace& trace, const Value& x, model::WeightId id, int first_row, int count) {
  const std::vector<model::WeightId> ids = stack_of(id);
  const int columns = model_.linears.at(id).weight.columns;
  const MatrixFormat format = format_of(id);
  const std::int64_t rows = rows_in(ids), group = format.group, groups = columns / group;
  const auto [found, is_new] = first_entries_.try_emplace(ids.front(), entries_.size());
  if (is_new) {
    const std::array types{Type::f32, Type::f16, Type::i8, Type::i4};
    Sizes shape = groups > 1 ? Sizes{rows, groups, group} : Sizes{rows, group};
    entries_.push_back({{types[format.type], shape}, ids.front()});
    shape.back() = 1;
    if (format.is_integer()) entries_.push_back({{Type::f16, shape}, ids.front()});
    if (format.has_offsets) entries_.push_back({{Type::f16, {rows, groups}}, ids.front()});
  }
  const auto part = [&, first_entry = found->second](int index) {
    return slice(input(trace, first_entry + index), 0, first_row, first_row + count);
  };
  Value weights = part(0);
  if (format.is_integer()) {
    weights = convert(weights, Type::f16) * part(1);
    if (groups > 1) weights = reshape(weights, {count, columns});
  }
  Value product = matmul_transposed(x, convert(weights, Type::f32));
  if (!format.has_offsets) return product;
  // Each offset multiplies the mean of its group's inputs. With a ReduceMean here, Meteor Lake's compiler
  // crashes.
  const Value shares = matrix(std::vector(group, 1 / static_cast<float>(group)), group);
  const Value means =
      reshape(matmul_transposed(reshape(x, {1, -1, format.group}), shares), {1, size_of(x, 1), -1});
  return product + matmul_transposed(means, convert(part(2), Type::f32));
}

Value Weights::vector(Trace& trace, const std::vector<float>& values) {
  const base::Digest key = base::Hasher().add(std::array{trace.port_type()}).add(values).digest();
  const auto [found, is_new] = vector_entries_.try_emplace(key, entries_.size());
  if (is_new) entries_.push_back({{trace.port_type(), {std::ssize(values)}}, std::nullopt, values});
  return convert(input(trace, found->second), Type::f32);
}

void Weights::convert_entries(model::WeightId id, bool is_shared) {
  const MatrixFormat format = format_of(id);
  const auto allocate = [&](int part) {
    Entry& entry = entries_[first_entries_.at(id) + part];
    entry.data = is_shared ? memory_.allocate(entry.type) : DeviceMemory::map(entry.type);
    return entry.data.data.get();
  };
  ConvertedMatrix out{allocate(0),
                      reinterpret_cast<std::uint16_t*>(format.is_integer() ? allocate(1) : nullptr),
                      reinterpret_cast<std::uint16_t*>(format.has_offsets ? allocate(2) : nullptr)};
  for (const model::WeightId each : stack_of(id)) {
    const model::Matrix& source = model_.linears.at(each).weight;
    out = convert_matrix(source, format, pool_, out);
    if (model_.evict) model_.evict(source.data);
  }
}

const Tensor& Weights::tensor(int index) {
  Entry& entry = entries_[index];
  if (entry.data) return entry.data;
  if (entry.matrix) {
    convert_entries(*entry.matrix, /*is_shared=*/true);
    return entry.data;
  }
  entry.data = memory_.allocate(entry.type);
  if (entry.type.element == Type::f32) {
    std::ranges::copy(entry.vector, reinterpret_cast<float*>(entry.data.data.get()));
  } else {
    std::ranges::transform(entry.vector, reinterpret_cast<std::uint16_t*>(entry.data.data.get()),
                           base::float_to_half);
  }
  return entry.data;
}

Graph Weights::with_constants(Graph graph, bool keeps_matrices) {
  std::vector<Entry*> to_free;
  const std::vector<Port> inputs = std::exchange(graph.inputs, {});
  const Values parameters = std::exchange(graph.parameters, {});
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i].kind != Port::weight) {
      graph.inputs.push_back(inputs[i]);
      graph.parameters.push_back(parameters[i]);
      continue;
    }
    const int index = inputs[i].index;
    if (const std::optional<model::WeightId> id = entries_[index].matrix;
        id && !entries_[index].data && entries_[index].in_constants.expired()) {
      convert_entries(*id, /*is_shared=*/false);
      for (int part = first_entries_.at(*id); !keeps_matrices && part < std::ssize(entries_); ++part) {
        if (entries_[part].matrix != id) break;
        to_free.push_back(&entries_[part]);
      }
    }
    Tensor held{entries_[index].type, entries_[index].in_constants.lock()};
    if (!held) held = tensor(index);
    entries_[index].in_constants = held.data;
    graph.weights[parameters[i].node.get()] = held;
  }
  for (Entry* entry : to_free) entry->data = {};
  return graph;
}

}  // namespace octavo::openvino
