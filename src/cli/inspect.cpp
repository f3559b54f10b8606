// The commands tokenize, info and export-graphs.

#include <fmt/format.h>

#include "base/os/memory.h"
#include "cli/commands.h"
#include "cli/console.h"
#include "engine/load/graph_export.h"
#include "formats/json.h"

namespace octavo::cli {
namespace {

constexpr int kValueColumn = 21;
constexpr int kIndentWidth = 2;

void print_fields(const formats::OrderedJson& object, int indent) {
  for (const auto& item : object.items()) {
    const formats::OrderedJson& value = item.value();
    const bool holds_objects = value.is_array() && !value.empty() && value[0].is_object();
    if (value.is_object() || holds_objects) {
      print(fmt::format("{:{}}{}\n", "", indent, item.key()));
      for (const auto& inner : holds_objects ? value : formats::OrderedJson::array({value}))
        print_fields(inner, indent + kIndentWidth);
      continue;
    }
    std::string text = value.is_string() ? value.get<std::string>() : value.dump();
    if (item.key().ends_with("_bytes")) text += fmt::format(" ({})", base::format_bytes(value));
    print(fmt::format("{:{}}{:{}} {}\n", "", indent, item.key(), kValueColumn - indent, text));
  }
}

}  // namespace

void tokenize(const Arguments& arguments) {
  const std::string text = read_input(arguments);
  Progress progress;
  Options options = arguments.options;
  options.on_download = show_downloads(progress);
  print(fmt::format("[{}]\n", fmt::join(Tokenizer(arguments.model, options).encode(text), ", ")));
}

void info(const Arguments& arguments) {
  const std::string json = load_engine(arguments).info();
  if (arguments.json) return print(json + "\n");
  print_fields(formats::parse_ordered_json(json, "info"), 0);
}

void export_graphs(const Arguments& arguments) {
  Progress progress;
  Options options = with_console_callbacks(arguments.options, progress);
  options.values.emplace("backend", "openvino");
  const int graphs = engine::export_graphs(arguments.model, options, arguments.output_folder);
  print(fmt::format("wrote {} graphs and graphs.json to {}\n", graphs, arguments.output_folder));
}

}  // namespace octavo::cli
