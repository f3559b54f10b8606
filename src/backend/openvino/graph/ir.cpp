#include "backend/openvino/graph/ir.h"

#include <fmt/format.h>

#include <array>
#include <pugixml.hpp>

#include "base/os/atomic_file.h"

namespace octavo::openvino {
namespace {

constexpr std::size_t kConstantAlignment = 64;

template <class Content>
void set_attribute(pugi::xml_node element, const char* name, const Content& content) {
  element.append_attribute(name) = fmt::to_string(content).c_str();
}

pugi::xml_node add_port(pugi::xml_node ports, std::size_t id, const TensorType& type) {
  pugi::xml_node port = ports.append_child("port");
  set_attribute(port, "id", id);
  set_attribute(port, "precision", traits_of(type.element).precision);
  for (const std::int64_t size : type.shape) port.append_child("dim").text() = fmt::to_string(size).c_str();
  return port;
}

// IR calls a node a layer. Its ports count its inputs and then its outputs. The graph's inputs and outputs
// have the order of their layers.
class XmlWriter {
 public:
  XmlWriter(const Graph& graph, const std::vector<std::size_t>& offsets) {
    pugi::xml_node net = document_.append_child("net");
    set_attribute(net, "name", "octavo");
    set_attribute(net, "version", 11);
    layers_ = net.append_child("layers");
    edges_ = net.append_child("edges");
    name_each(graph.parameters, "input");
    name_each(graph.results, "output");

    auto next_offset = offsets.begin();
    for (const nodes::Node* node : graph.ordered_nodes())
      add_node(*node, graph.constant_of(*node) != nullptr ? &*next_offset++ : nullptr);
    for (const nodes::Value& result : graph.results) add_layer({"Result"}, "", {result});
  }

  std::string text() const {
    // Unlike a stream, this works with a pugixml that was built with another C++ library.
    struct TextWriter : pugi::xml_writer {
      void write(const void* data, std::size_t size) override {
        text.append(static_cast<const char*>(data), size);
      }
      std::string text;
    } writer;
    document_.save(writer);
    return std::move(writer.text);
  }

 private:
  void name_each(const nodes::Values& values, std::string_view prefix) {
    for (int number = 0; const nodes::Value& value : values)
      names_[{value.node.get(), value.index}].push_back(fmt::format("{}_{}", prefix, number++));
  }

  pugi::xml_node add_layer(const nodes::Operation& operation, const std::string& name,
                           const nodes::Values& inputs) {
    const std::size_t id = layer_count_++;
    pugi::xml_node layer = layers_.append_child("layer");
    set_attribute(layer, "id", id);
    set_attribute(layer, "name", name.empty() ? fmt::format("{}_{}", operation.name, id) : name);
    set_attribute(layer, "type", operation.name);
    set_attribute(layer, "version", fmt::format("opset{}", operation.opset));
    const pugi::xml_node data = layer.append_child("data"), ports = layer.append_child("input");
    for (const auto& [key, value] : operation.attributes) set_attribute(data, key, value);
    for (std::size_t port = 0; const nodes::Value& input : inputs) {
      const pugi::xml_node edge = edges_.append_child("edge");
      set_attribute(edge, "from-layer", ids_.at(input.node.get()));
      set_attribute(edge, "from-port", input.node->inputs.size() + input.index);
      set_attribute(edge, "to-layer", id);
      set_attribute(edge, "to-port", port);
      add_port(ports, port++, input.type());
    }
    return layer;
  }

  // Only a constant has an offset.
  void add_node(const nodes::Node& node, const std::size_t* offset) {
    ids_[&node] = layer_count_;
    pugi::xml_node layer =
        add_layer(offset != nullptr ? nodes::Operation{"Const"} : node.operation, node.name, node.inputs);
    const pugi::xml_node data = layer.child("data"), ports = layer.append_child("output");
    if (node.inputs.empty()) {
      set_attribute(data, "element_type", traits_of(node.outputs[0].element).name);
      set_attribute(data, "shape", fmt::format("{}", fmt::join(node.outputs[0].shape, ",")));
    }
    if (offset != nullptr) {
      set_attribute(data, "offset", *offset);
      set_attribute(data, "size", node.outputs[0].byte_size());
    }
    for (std::size_t index = 0; index < node.outputs.size(); ++index) {
      const pugi::xml_node port = add_port(ports, node.inputs.size() + index, node.outputs[index]);
      if (const auto names = names_.find({&node, index}); names != names_.end())
        set_attribute(port, "names", fmt::format("{}", fmt::join(names->second, ",")));
    }
  }

  pugi::xml_document document_;
  pugi::xml_node layers_, edges_;
  std::size_t layer_count_ = 0;
  std::map<const nodes::Node*, std::size_t> ids_;
  std::map<std::pair<const nodes::Node*, std::size_t>, std::vector<std::string>> names_;  // Of outputs.
};

}  // namespace

std::string to_xml(const Graph& graph, const std::vector<std::size_t>& offsets) {
  return XmlWriter(graph, offsets).text();
}

std::vector<std::size_t> packed_offsets(const std::vector<Tensor>& constants) {
  std::vector<std::size_t> offsets{0};
  for (const Tensor& constant : constants) {
    const std::size_t end = offsets.back() + constant.type.byte_size();
    offsets.push_back((end + kConstantAlignment - 1) / kConstantAlignment * kConstantAlignment);
  }
  return offsets;
}

void save_graph(const Graph& graph, const std::filesystem::path& path) {
  const std::vector<Tensor> constants = graph.constants();
  const std::vector<std::size_t> offsets = packed_offsets(constants);
  const std::array<std::byte, kConstantAlignment> padding{};
  base::AtomicFile xml(path), bytes(std::filesystem::path(path).replace_extension(".bin"));
  for (std::size_t i = 0; i < constants.size(); ++i) {
    bytes.write(constants[i].bytes());
    bytes.write(std::span(padding).first(offsets[i + 1] - offsets[i] - constants[i].type.byte_size()));
  }
  const std::string text = to_xml(graph, offsets);
  xml.write(std::as_bytes(std::span(text)));
  bytes.commit(base::AtomicFile::Durability::process);
  xml.commit(base::AtomicFile::Durability::process);
}

}  // namespace octavo::openvino
