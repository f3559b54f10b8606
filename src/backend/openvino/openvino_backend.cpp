#include "backend/openvino/openvino_backend.h"

#include "backend/calibration/calibration.h"
#include "base/fail.h"
#include "base/os/shared_library.h"

namespace octavo::openvino {
namespace {

// If the process has another release's symbols in its global scope, the loader binds our release to them,
// and it crashes as it is loaded.
void refuse_another_release() {
  struct Version {  // As ov::Version, whose header only the module may include.
    const char *build_number, *description;
  };
  const auto get_version = reinterpret_cast<Version (*)()>(base::find_global_symbol("get_openvino_version"));
  if (get_version == nullptr) return;
  const std::string_view loaded = get_version().build_number;
  if (loaded.starts_with(OCTAVO_OPENVINO_VERSION)) return;
  fail(ErrorKind::io,
       "this process has loaded OpenVINO {}, and Octavo was built for {}; use one release for both, or run "
       "Octavo in a process of its own",
       loaded, OCTAVO_OPENVINO_VERSION);
}

template <class Function>
Function* module_function(const char* name) {
  refuse_another_release();
  const base::LibrarySymbol entry = base::load_symbol("octavo_openvino", name);
  if (entry.address == nullptr) {
    fail(ErrorKind::io,
         "the openvino backend is not installed ({}); in Octavo's source folder run `make build`, or install "
         "the Python package with its extra [openvino], or else use backend cpu",
         entry.error);
  }
  return reinterpret_cast<Function*>(entry.address);
}

}  // namespace

PreparedModel::PreparedModel(const model::Model& source, const Settings& settings, const cpu::Settings& host)
    : ranges(source), model(source) {
  using calibration::Scales;
  if (settings.weights == WeightMode::q4)
    model = calibration::calibrate(source, settings.uses_npu() ? Scales::by_row : Scales::by_block, host);
}

std::unique_ptr<backend::Backend> make_backend(const model::Model& model, const Settings& settings,
                                               const cpu::Settings& host) {
  if (settings.pad_token >= model.embedding().rows) {
    fail(ErrorKind::invalid_argument, "pad_token_id is {}, but the model's tokens are 0 to {}",
         settings.pad_token, model.embedding().rows - 1);
  }
  std::unique_ptr<backend::Backend> made;
  auto* const make = module_function<decltype(octavo_make_openvino_backend)>("octavo_make_openvino_backend");
  make({model, settings, host}, settings, host, made);
  return made;
}

void export_graphs(const model::Model& model, const Settings& settings, const cpu::Settings& host,
                   int context, const GraphVisitor& visit) {
  auto* const write =
      module_function<decltype(octavo_export_openvino_graphs)>("octavo_export_openvino_graphs");
  write({model, settings, host}, settings, context, visit);
}

}  // namespace octavo::openvino
