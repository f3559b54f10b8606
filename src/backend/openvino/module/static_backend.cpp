#include <fmt/format.h>

#include <openvino/core/version.hpp>

#include "backend/openvino/module/report.h"
#include "backend/openvino/module/slice_runner.h"
#include "backend/openvino/openvino_backend.h"
#include "base/fail.h"
#include "base/os/signal_stack.h"
#include "model/fingerprint.h"

namespace octavo::openvino {
namespace {

using backend::Stage;

// Raise this with any change to the graphs' arithmetic, so that KV stored by an older version is not reused.
constexpr int kNumericsVersion = 2;

// The files may be replaced or cut short while the model runs, so the embedding is not read from them.
base::LazyMemory copy_embedding(model::Model& model) {
  std::span<const std::byte>& data = model.linears.at(model::Role::embedding).weight.data;
  base::LazyMemory copy(data.size());
  std::ranges::copy(data, copy.data());
  if (model.evict) model.evict(data);
  data = {copy.data(), data.size()};
  return copy;
}

Compiler::Shared prepare_compilers(const model::Model& model, const Settings& settings) {
  base::Hasher hasher;
  model::add_weights(hasher.add(model::serialise(model.spec)), model);
  int graphs = 1;  // The LM head.
  for (const StageSettings* stage : {&settings.prefill, &settings.generate})
    graphs += 1 + Plan::between_count(model.spec, *stage);
  Compiler::Shared shared{.progress = {.callback = settings.on_compile, .total = graphs},
                          .model = hasher.digest()};
  shared.progress.report();
  return shared;
}

class StaticBackend final : public backend::Backend {
 public:
  StaticBackend(model::Model model, const Settings& settings)
      : model_(std::move(model)),
        settings_(settings),
        embedding_(copy_embedding(model_)),
        shared_(prepare_compilers(model_, settings)),
        prefill_compiler_(shared_, "prefill", settings.prefill, settings),
        generate_compiler_(shared_, "generate", settings.generate, settings),
        // A fitted prefill and a tier of the whole model are built with the weights, long after the start.
        weights_(model_, settings.weights, settings.prefill.threads,
                 settings.prefill.rows == 0 || settings.generate.one_graph ? Weights::Lifetime::whole_run
                                                                           : Weights::Lifetime::last_graph),
        prefill_(make_program(prefill_compiler_, prefill_graph_rows(settings.prefill, 1))),
        generate_(make_program(generate_compiler_, settings.generate.rows)),
        lm_head_(model_, weights_, generate_compiler_, settings.generate.rows),
        cache_(prefill_->first_tier().cache_layout(), generate_->first_tier().cache_layout(),
               model_.spec.layer_count()),
        slices_(cache_),
        report_({prefill_compiler_, *prefill_}, {generate_compiler_, *generate_}, cache_, settings) {
    std::string types;
    for (const KvPool& pool : cache_.pools())
      types += (types.empty() ? "" : "+") + std::string(pool.layout().type_name());
    const int page_tokens = cache_.page_tokens();
    const std::string& first = settings.prefill.device;
    const std::string& second = settings.generate.device;
    layout_ = {.page_tokens = page_tokens,
               .groups = {{"attention", model_.spec.layer_count(), types, cache_.slot_bytes() * page_tokens}},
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
    return hasher.add(shared_.model).digest();
  }

  std::string report() const override { return report_.json(); }

  void reserve_pages(int count) override { cache_.reserve(count); }

  void arrange(std::span<const backend::Holding> running) override { cache_.arrange(running); }

  void start(const backend::Batch& batch) override {
    runner_.reset();
    lm_head_.clear();
    batch_ = batch;
    slices_.assign(batch_);
  }

  bool advance() override {
    return translating_errors([&] {
      if (!runner_ && !start_slice()) {
        lm_head_.flush();
        return true;
      }
      if (runner_ && runner_->advance()) {
        runner_.reset();
        publish(runner_stage_);
      }
      return false;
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
    return std::make_unique<Program>(Plan(model_, weights_, compiler.stage(), rows, settings_.page_tokens),
                                     compiler);
  }

  // Returns false if no rows are left.
  bool start_slice() {
    const Stage stage = slices_.waiting(Stage::prefill) > 0 ? Stage::prefill : Stage::generate;
    const int rows = slices_.waiting(stage);
    if (rows == 0) return false;
    // A few rows of a prompt, such as the one that a full cache hit costs, do not pay for a whole chunk.
    const bool is_chunk = stage == Stage::prefill && rows > generate_->rows();
    const int graph_rows = prefill_graph_rows(settings_.prefill, rows);
    if (is_chunk && graph_rows != prefill_->rows()) prefill_ = make_program(prefill_compiler_, graph_rows);
    runner_stage_ = is_chunk ? Stage::prefill : Stage::generate;
    Program& program = is_chunk ? *prefill_ : *generate_;
    slices_.take(stage, program.rows());
    runner_.emplace(SliceRunner::Shared{model_, settings_.pad_token, batch_, slices_, cache_, lm_head_},
                    program, cache_.pool(runner_stage_));
    return true;
  }

  void publish(Stage stage) {
    report_.publish(stage, stage == Stage::prefill ? StageView{prefill_compiler_, *prefill_}
                                                   : StageView{generate_compiler_, *generate_});
  }

  model::Model model_;
  Settings settings_;
  base::LazyMemory embedding_;
  Compiler::Shared shared_;
  Compiler prefill_compiler_, generate_compiler_;
  Weights weights_;
  std::unique_ptr<Program> prefill_, generate_;
  LmHead lm_head_;
  PlacedCache cache_;
  Slices slices_;
  Report report_;
  backend::Layout layout_;

  // The forward pass that is in progress.
  backend::Batch batch_;
  std::optional<SliceRunner> runner_;    // Empty between slices.
  Stage runner_stage_ = Stage::prefill;  // The stage whose graphs it runs.
};

}  // namespace

extern "C" [[gnu::visibility("default")]] void octavo_make_openvino_backend(
    const model::Model& model, const Settings& settings, std::unique_ptr<backend::Backend>& made) {
  require_graphs_for(model.spec);
  // Each instance of the CPU's plugin installs a signal stack of its own, and later frees it. Unless they end
  // in reverse order and on this thread, a freed one stays installed, and the next signal kills the process.
  const base::SignalStackGuard signal_stack;
  made = translating_errors([&] { return std::make_unique<StaticBackend>(model, settings); });
}

}  // namespace octavo::openvino
