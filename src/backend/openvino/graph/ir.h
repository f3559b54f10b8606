#pragma once

#include <filesystem>
#include <string>

#include "backend/openvino/graph/graph.h"

// OpenVINO's IR, version 11: a graph as XML, which gives the offsets of its constants in a block of bytes.
namespace octavo::openvino {

// `offsets` are those of Graph::constants.
std::string to_xml(const Graph& graph, const std::vector<std::size_t>& offsets);

// The offsets of the constants if they follow each other, aligned, and then the end of the last.
std::vector<std::size_t> packed_offsets(const std::vector<Tensor>& constants);

// Writes an .xml file, and the constants to the .bin file beside it.
void save_graph(const Graph& graph, const std::filesystem::path& path);

}  // namespace octavo::openvino
