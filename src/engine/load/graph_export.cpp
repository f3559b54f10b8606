#include "engine/load/graph_export.h"

#include "backend/openvino/openvino_backend.h"
#include "base/fail.h"
#include "base/os/atomic_file.h"
#include "base/os/environment.h"
#include "base/os/folder.h"
#include "engine/load/drafting.h"
#include "engine/load/loading.h"
#include "engine/load/model_files.h"
#include "formats/json.h"

namespace octavo::engine {
namespace {

namespace fs = std::filesystem;

// The list is rewritten before each graph, so that it also names what an interrupted export has left.
class ExportFolder {
 public:
  explicit ExportFolder(const fs::path& folder) : folder_(folder), list_file_(folder / "graphs.json") {
    if (!base::make_writable_folder(folder))
      fail(ErrorKind::io, "cannot write to {}; choose another folder", folder.string());
  }

  int size() const { return static_cast<int>(list_.size()); }

  void add(const openvino::ExportedGraph& graph, bool is_draft) {
    if (list_.empty()) remove_earlier_export();
    const char* stage = graph.stage == backend::Stage::prefill ? "prefill" : "generate";
    const fs::path file = folder_ / fmt::format("{}{}_{}.xml", is_draft ? "draft_" : "", stage, graph.name);
    for (const fs::path& path : {file, constants_of(file)}) {
      if (fs::exists(fs::symlink_status(path))) refuse_to_replace(path);
    }
    list_.push_back({{"file", file.filename().string()},
                     {"model", is_draft ? "draft" : "target"},
                     {"stage", stage},
                     {"rows", graph.rows},
                     {"tier", graph.tier ? formats::OrderedJson(*graph.tier) : formats::OrderedJson()},
                     {"calls_per_step", graph.calls_per_step},
                     {"properties", graph.properties}});
    const std::string text = list_.dump(2, ' ', false, formats::OrderedJson::error_handler_t::replace) + "\n";
    base::AtomicFile list(list_file_);
    list.write(std::as_bytes(std::span(text)));
    list.commit(base::AtomicFile::Durability::process);
    graph.save(file);
  }

 private:
  static fs::path constants_of(fs::path graph) { return graph.replace_extension(".bin"); }

  [[noreturn]] static void refuse_to_replace(const fs::path& path) {
    fail(ErrorKind::io, "{} is not from an earlier export; move it away, or choose another folder",
         path.string());
  }

  void remove_earlier_export() const {
    if (!fs::exists(fs::symlink_status(list_file_))) return;
    const formats::Json earlier = formats::read_json_file(list_file_);
    if (!earlier.is_array()) refuse_to_replace(list_file_);
    std::vector<fs::path> files;
    for (const formats::Json& entry : earlier) {
      if (!entry.contains("calls_per_step") || !entry.value("file", formats::Json()).is_string())
        refuse_to_replace(list_file_);
      const fs::path& file = files.emplace_back(entry["file"].get<std::string>());
      if (file != file.filename() || file.extension() != ".xml") refuse_to_replace(list_file_);
    }
    for (const fs::path& file : files) {
      fs::remove(folder_ / file);
      fs::remove(folder_ / constants_of(file));
    }
  }

  fs::path folder_, list_file_;
  formats::OrderedJson list_ = formats::OrderedJson::array();
};

}  // namespace

int export_graphs(const std::string& name, const Options& options, const fs::path& folder) {
  Settings settings(options);
  if (!settings.openvino)
    fail(ErrorKind::invalid_argument, "only backend openvino has graphs to export; leave backend out");
  const fs::path path = locate_runnable(name, hub::Need::weights, options.on_download);
  model::Model model = load_main_model(name, path, settings);
  add_adapters(model, settings);
  const int context = settings.context.value_or(model.spec.context);
  const std::optional<DraftModel> draft =
      find_draft_model(model, {name, path}, settings, options.on_download, options.on_warning);

  ExportFolder written(folder);
  const auto write = [&](const model::Model& which, const Settings& own, bool is_draft) {
    if (!own.openvino) return;
    openvino::export_graphs(which, *own.openvino, own.cpu, context,
                            [&](const openvino::ExportedGraph& graph) { written.add(graph, is_draft); });
  };
  write(model, settings, false);
  if (draft) write(draft->model, draft->is_head() ? settings : draft_model_settings(settings), true);
  return written.size();
}

}  // namespace octavo::engine
