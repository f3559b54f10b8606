#include "formats/openvino_graph.h"

#include <algorithm>
#include <pugixml.hpp>
#include <sstream>

#include "base/byte_reader.h"
#include "base/fail.h"
#include "base/os/mapped_file.h"
#include "base/text_file.h"
#include "formats/failed_download.h"

namespace octavo::formats {
namespace {

constexpr int kMaxSkippedNodes = 8;  // It also ends a cycle.

int bits_of(std::string_view type) {
  constexpr std::array<std::pair<std::string_view, int>, 7> kBits{
      {{"f32", 32}, {"f16", 16}, {"bf16", 16}, {"i8", 8}, {"u8", 8}, {"i4", 4}, {"u4", 4}}};
  const auto* found = std::ranges::find(kBits, type, [](const auto& entry) { return entry.first; });
  return found != kBits.end() ? found->second : 0;
}

void read_constant(const pugi::xml_node& data, std::span<const std::byte> constants,
                   const std::string& source, IrNode& node) {
  node.element_type = data.attribute("element_type").value();
  std::string shape = data.attribute("shape").value();
  std::ranges::replace(shape, ',', ' ');
  std::istringstream sizes(shape);
  for (std::int64_t size = 0; sizes >> size;) node.shape.push_back(size);
  const std::uint64_t offset = data.attribute("offset").as_ullong(),
                      bytes = data.attribute("size").as_ullong();
  const std::optional<std::uint64_t> elements = count_elements(node.shape);
  const int bits = bits_of(node.element_type);
  if (!elements || !sizes.eof() || (bits > 0 && (*elements * bits + 7) / 8 != bytes)) {
    fail(ErrorKind::bad_file,
         "{} is damaged: constant {} has a size that does not fit its shape; download it again", source,
         base::printable(node.name));
  }
  if (offset > constants.size() || bytes > constants.size() - offset) {
    fail(
        ErrorKind::bad_file,
        "the .bin file beside {} is truncated: its {} bytes end before constant {} does; download both again",
        source, constants.size(), base::printable(node.name));
  }
  node.elements = *elements;
  node.data = constants.subspan(offset, bytes);
}

}  // namespace

const IrNode* IrNode::source(int port) const {
  const IrNode* node = this;
  for (int skipped = 0; skipped < kMaxSkippedNodes; ++skipped, port = 0) {
    const auto input = node->inputs.find(port);
    if (input == node->inputs.end()) break;
    node = input->second;
    if (node->operation != "Convert" && node->operation != "Reshape") return node;
  }
  return nullptr;
}

std::map<std::string, IrNode> read_ir_graph(const std::filesystem::path& path,
                                            std::span<const std::byte> constants) {
  const std::string source = path.string();
  const base::MappedFile file(path);
  refuse_failed_download(base::as_text(file.bytes()), source);
  pugi::xml_document document;
  const pugi::xml_parse_result parsed = document.load_buffer(file.bytes().data(), file.bytes().size());
  const pugi::xml_node net = document.child("net");
  if (!parsed || !net) {
    fail(ErrorKind::bad_file, "{} is not a graph of OpenVINO ({}); download it again", source,
         parsed ? "it has no <net>" : parsed.description());
  }
  std::map<std::string, IrNode> nodes;
  for (const pugi::xml_node& layer : net.child("layers").children("layer")) {
    IrNode& node = nodes[layer.attribute("id").value()] = {layer.attribute("name").value(),
                                                           layer.attribute("type").value()};
    node.transposes_weights = layer.child("data").attribute("transpose_b").as_bool();
    if (node.operation == "Const") read_constant(layer.child("data"), constants, source, node);
  }
  for (const pugi::xml_node& edge : net.child("edges").children("edge")) {
    const auto from = nodes.find(edge.attribute("from-layer").value()),
               to = nodes.find(edge.attribute("to-layer").value());
    if (from == nodes.end() || to == nodes.end())
      fail(ErrorKind::bad_file, "{} is damaged: an edge names no layer; download it again", source);
    to->second.inputs[edge.attribute("to-port").as_int()] = &from->second;
  }
  return nodes;
}

}  // namespace octavo::formats
