#include "backend/openvino/module/graph.h"

#include <map>
#include <openvino/core/attribute_visitor.hpp>
#include <openvino/op/constant.hpp>

namespace octavo::openvino {
namespace {

// Lists among a node's attributes are its shapes and its data, which the caller hashes.
class AttributeHasher : public ov::AttributeVisitor {
 public:
  explicit AttributeHasher(base::Hasher& hasher) : hasher_(hasher) {}

  using AttributeVisitor::on_adapter;
  void on_adapter(const std::string& /*name*/, ov::ValueAccessor<void>& /*other*/) override {}
  void on_adapter(const std::string& /*name*/, ov::ValueAccessor<std::string>& text) override {
    hasher_.add(text.get());
  }
  void on_adapter(const std::string& /*name*/, ov::ValueAccessor<bool>& flag) override { add(flag); }
  void on_adapter(const std::string& /*name*/, ov::ValueAccessor<std::int64_t>& number) override {
    add(number);
  }
  void on_adapter(const std::string& /*name*/, ov::ValueAccessor<double>& number) override { add(number); }

 private:
  template <class Number>
  void add(ov::ValueAccessor<Number>& number) {
    hasher_.add(std::array{number.get()});
  }

  base::Hasher& hasher_;
};

}  // namespace

base::Digest Graph::structure() const {
  base::Hasher hasher;
  AttributeHasher attributes(hasher);
  std::map<const ov::Node*, std::size_t> numbers;
  for (const std::shared_ptr<ov::Node>& node : model->get_ordered_ops()) {
    numbers.emplace(node.get(), numbers.size());
    hasher.add(std::string_view(node->get_type_name()));
    node->visit_attributes(attributes);
    for (const auto& input : node->input_values())
      hasher.add(std::array{numbers.at(input.get_node()), input.get_index()});
    for (const auto& output : node->outputs())
      hasher.add(output.get_element_type().get_type_name())
          .add(std::vector<std::size_t>(output.get_shape().begin(), output.get_shape().end()));
    if (const auto* constant = ov::as_type<ov::op::v0::Constant>(node.get()))
      hasher.add(
          std::span(static_cast<const std::byte*>(constant->get_data_ptr()), constant->get_byte_size()));
  }
  for (const auto& parameter : model->get_parameters()) hasher.add(std::array{numbers.at(parameter.get())});
  for (const auto& result : model->get_results()) hasher.add(std::array{numbers.at(result.get())});
  return hasher.digest();
}

}  // namespace octavo::openvino
