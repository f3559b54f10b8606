#pragma once

#include <filesystem>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "formats/tensor.h"

namespace octavo::formats {

// A node of a graph in OpenVINO's IR format.
struct IrNode {
  // Follows the input past any conversions and reshapes. Null if there is no such input.
  const IrNode* source(int port) const;

  std::string name, operation;
  std::map<int, const IrNode*> inputs;  // By port.
  bool transposes_weights = false;      // Of a MatMul.
  // Of a Const. `data` has been checked against the shape, if the type is a float or an integer of 4 or 8
  // bits.
  std::string element_type;
  std::vector<std::int64_t> shape;
  std::uint64_t elements = 0;
  std::span<const std::byte> data;
};

// Returns the nodes by their ids. They point to each other, and into `constants`.
std::map<std::string, IrNode> read_ir_graph(const std::filesystem::path& path,
                                            std::span<const std::byte> constants);

}  // namespace octavo::formats
