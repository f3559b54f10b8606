#include <fmt/format.h>

#include <bit>
#include <openvino/core/version.hpp>

#include "backend/openvino/module/pass_runner.h"
#include "backend/openvino/module/report.h"
#include "backend/openvino/openvino_backend.h"
#include "base/fail.h"
#include "model/visit.h"

namespace octavo::openvino {
namespace {

using backend::Stage;

// Raise it with any change to the graphs' arithmetic, so that stored keys and values are not mistaken for
// ours.
constexpr int kNumericsVersion = 1;
constexpr unsigned kLeastFittedRows = 64;

template <class Work>
auto translating_errors(const Work& work) {
  try {
    return work();
  } catch (const ov::Exception& error) {
    fail(ErrorKind::internal, "OpenVINO failed: {}; try another device, or backend cpu", cause_of(error));
  }
}

class StaticBackend final : public backend::Backend {
 public:
  StaticBackend(model::Model model, const Settings& settings)
      : model_(std::move(model)),
        settings_(settings),
        prefill_compiler_(core_, "prefill", settings.prefill, settings),
        generate_compiler_(core_, "generate", settings.generate, settings),
        weights_(model_, settings.weights, settings.prefill.threads),
        prefill_(make_program(prefill_compiler_, prefill_rows_for(1))),
        generate_(make_program(generate_compiler_, settings.generate.rows)),
        head_(model_, weights_, generate_compiler_, settings.generate.rows),
        cache_(prefill_->first_tier().cache_layout(), generate_->first_tier().cache_layout(),
               model_.spec.layers),
        passes_(model_.spec, cache_) {
    std::string types;
    for (const KvPool& pool : cache_.pools())
      types += (types.empty() ? "" : "+") + std::string(pool.layout().type_name());
    const int page_tokens = cache_.page_tokens();
    const std::string& first = settings.prefill.device;
    const std::string& second = settings.generate.device;
    layout_ = {.page_tokens = page_tokens,
               .groups = {{"attention", model_.spec.layers, types, cache_.slot_bytes() * page_tokens}},
               .backend = "openvino",
               .device = first == second ? first : first + "+" + second,
               .weights = weights_.description(),
               .weight_bytes = weights_.bytes()};
  }

  const backend::Layout& layout() const override { return layout_; }

  base::Digest fingerprint() const override {
    base::Hasher hasher;
    hasher.add(fmt::format("openvino {} {} {} {} {}", kNumericsVersion,
                           ov::get_openvino_version().buildNumber, static_cast<int>(settings_.weights),
                           layout_.device, layout_.groups[0].element_type));
    for (const Compiler* compiler : {&prefill_compiler_, &generate_compiler_}) {
      hasher.add(compiler->device_name());
      for (const auto& [name, value] : compiler->properties()) {
        if (name != "CACHE_DIR" && name != "INFERENCE_NUM_THREADS" && name != "EXCLUSIVE_ASYNC_REQUESTS")
          hasher.add(name).add(value);
      }
    }
    model::add_to(hasher, model_);
    return hasher.digest();
  }

  std::string report() const override {
    return translating_errors([&] {
      return openvino::report({prefill_compiler_, *prefill_}, {generate_compiler_, *generate_}, cache_,
                              settings_);
    });
  }

  void reserve_pages(int count) override { cache_.reserve(count); }

  void arrange(std::span<const backend::Holding> running) override { cache_.arrange(running); }

  void forward(const backend::Batch& batch) override {
    translating_errors([&] {
      passes_.assign(batch);
      head_.clear();
      for (const Stage stage : {Stage::prefill, Stage::generate}) {
        while (passes_.waiting(stage) > 0) run_pass(batch, stage);
      }
      head_.flush();
    });
  }

  void copy_slots(std::span<const backend::SlotCopy> copies) override { cache_.copy_slots(copies); }

  void read_page(backend::PageId page, int slots, std::span<std::byte> out) const override {
    cache_.read_page(page, slots, out);
  }

  void write_page(backend::PageId page, int slots, std::span<const std::byte> bytes) override {
    cache_.write_page(page, slots, bytes);
  }

 private:
  std::unique_ptr<Program> make_program(Compiler& compiler, int rows) {
    return std::make_unique<Program>(model_, weights_, compiler, rows, settings_.page_tokens);
  }

  int prefill_rows_for(int rows) const {
    if (settings_.prefill.rows > 0) return settings_.prefill.rows;
    return static_cast<int>(std::bit_ceil(std::max<unsigned>(rows, kLeastFittedRows)));
  }

  // A few rows of a prompt, such as the one that a full cache hit costs, do not pay for a whole chunk.
  void run_pass(const backend::Batch& batch, Stage stage) {
    const int rows = passes_.waiting(stage);
    const bool is_chunk = stage == Stage::prefill && rows > generate_->rows();
    if (is_chunk && prefill_rows_for(rows) != prefill_->rows())
      prefill_ = make_program(prefill_compiler_, prefill_rows_for(rows));
    Program& program = is_chunk ? *prefill_ : *generate_;
    passes_.advance(stage, program.rows());
    PassRunner{model_, settings_.pad_token, batch, passes_, program, cache_, head_}.run(
        cache_.pool(is_chunk ? Stage::prefill : Stage::generate));
  }

  model::Model model_;
  Settings settings_;
  ov::Core core_;
  Compiler prefill_compiler_, generate_compiler_;
  Weights weights_;
  std::unique_ptr<Program> prefill_, generate_;
  OutputHead head_;
  PlacedCache cache_;
  Passes passes_;
  backend::Layout layout_;
};

}  // namespace

extern "C" [[gnu::visibility("default")]] void octavo_make_openvino_backend(
    const model::Model& model, const Settings& settings, std::unique_ptr<backend::Backend>& made) {
  made = translating_errors([&] { return std::make_unique<StaticBackend>(model, settings); });
}

}  // namespace octavo::openvino
