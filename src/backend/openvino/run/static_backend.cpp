#include "backend/openvino/run/static_backend.h"

#include <fmt/format.h>

#include "backend/cpu/instruction_set.h"
#include "backend/openvino/run/encoder_backend.h"
#include "backend/openvino/run/report.h"
#include "backend/openvino/run/slice_runner.h"
#include "base/fail.h"
#include "base/os/signal_stack.h"
#include "model/fingerprint.h"

namespace octavo::openvino {
namespace {

using backend::Stage;

// Raise this with any change to the graphs' arithmetic, so that KV stored by an older version is not reused.
constexpr int kNumericsVersion = 4;

class StaticBackend final : public backend::Backend {
 public:
  StaticBackend(const PreparedModel& prepared, const Settings& settings, const cpu::Settings& host,
                const std::function<void(Graph&)>& before_compiling)
      : model_(prepared.model),
        ranges_(prepared.ranges),
        settings_(settings),
        kv_owner_(model_.spec.is_head(model::HeadKind::assistant) ? dynamic_cast<StaticBackend&>(*host.target)
                                                                  : *this),
        shared_{.core = &kv_owner_ != this ? kv_owner_.shared_.core : Core(),
                .progress = {settings.on_compile},
                .model = model::identify_with_spec(model_),
                .before_compiling = before_compiling},
        embedding_(copy_embedding(model_)),
        layer_embeddings_(model_),
        prefill_compiler_(shared_, "prefill", settings_.prefill, settings_),
        generate_compiler_(shared_, "generate", settings_.generate, settings_),
        memory_(shared_.core, settings_),
        weights_(model_, settings_, memory_),
        kernels_(*cpu::choose_instruction_set(host.instruction_set).kernels),
        vectors_(model_),
        pool_(model_.spec.is_recurrent() ? std::max(settings.prefill.threads, settings.generate.threads) : 1),
        recurrent_(model_.spec, vectors_, kernels_, pool_),
        cache_(model_.spec, settings_, [this](const KvBlock& block) { return memory_.add_kv_block(block); }),
        slices_(model_.spec, kv_owner_.cache_) {
    const Plan prefill = plan(settings_.prefill, prefill_graph_rows(settings.prefill, 1));
    const Plan generate = plan(settings_.generate, settings.generate.rows);
    shared_.progress.total = Program::count_first_graphs(prefill) + Program::count_first_graphs(generate) + 1;
    shared_.progress.report();
    prefill_ = make_program(prefill, prefill_compiler_);
    generate_ = make_program(generate, generate_compiler_);
    lm_head_ = std::make_unique<LmHead>(generate, generate_compiler_, memory_);
    report_ = std::make_unique<Report>(view_of(Stage::prefill), view_of(Stage::generate), cache_, memory_,
                                       settings);
    const std::string& first = settings.prefill.device;
    const std::string& second = settings.generate.device;
    layout_ = {.page_tokens = cache_.page_tokens(),
               .groups = cache_.describe_groups(),
               .backend = "openvino",
               .device = first == second ? first : first + "+" + second,
               .weights = weights_.description(),
               .weight_bytes = weights_.bytes(),
               .recurrent_layers = recurrent_.layer_count(),
               .state_bytes = recurrent_.state_bytes()};
  }

  const backend::Layout& layout() const override { return layout_; }

  base::Digest fingerprint() const override {
    base::Hasher hasher;
    hasher.add(fmt::format("openvino {} {} {} {} {}", kNumericsVersion, c::api().version,
                           static_cast<int>(settings_.weights), layout_.device, cache_.type_names()));
    for (const Compiler* compiler : {&prefill_compiler_, &generate_compiler_}) {
      hasher.add(compiler->device_name());
      for (const auto& [name, value] : compiler->properties()) {
        if (name != "CACHE_DIR" && name != "INFERENCE_NUM_THREADS" && name != "EXCLUSIVE_ASYNC_REQUESTS")
          hasher.add(name).add(value);
      }
    }
    return hasher.add(shared_.model).digest();
  }

  std::string report() const override { return report_->json(); }

  void reserve_pages(int count) override { cache_.reserve(count); }

  void arrange(std::span<const backend::Holding> running) override { cache_.arrange(running); }

  void start(const backend::Batch& batch) override {
    runner_.reset();
    lm_head_->clear();
    layer_embeddings_.require_unchanged_files();
    batch_ = batch;
    recurrent_.prepare(batch_, /*in_parts=*/true);
    slices_.assign(batch_);
  }

  bool advance() override {
    return translating_errors([&] {
      if (!runner_ && !start_slice()) {
        lm_head_->flush();
        return true;
      }
      if (runner_ && runner_->advance()) {
        runner_.reset();
        report_->publish(runner_stage_, view_of(runner_stage_));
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

  void discard_window(backend::PageId page) override { cache_.discard_window(page); }

  // Pages move between places, so the KV's memory is freed only when none is in use.
  void trim(const backend::InUse& in_use) override {
    recurrent_.trim(in_use.states);
    if (std::ranges::count(in_use.pages, true) > 0) return;
    cache_.discard_all();
    memory_.discard_mapped_kv();
  }

  int count_missing_tiers(int tokens) const override {
    return static_cast<int>(missing_tiers(*prefill_, tokens).size() +
                            missing_tiers(*generate_, tokens).size());
  }

  bool compile_missing_tier(int tokens) override {
    for (const Stage stage : {Stage::generate, Stage::prefill}) {
      Program& program = stage == Stage::prefill ? *prefill_ : *generate_;
      const std::vector<Tier> missing = missing_tiers(program, tokens);
      if (missing.empty()) continue;
      translating_errors([&] { program.compile(missing.front(), kv_owner_.cache_.capacity()); });
      report_->publish(stage, view_of(stage));
      return true;
    }
    return false;
  }

  void reserve_states(int count) override { recurrent_.reserve_states(count); }

  void read_state(backend::StateId state, std::span<std::byte> out) const override {
    std::ranges::copy(recurrent_.state(state), out.begin());
  }

  void write_state(backend::StateId state, std::span<const std::byte> bytes) override {
    recurrent_.commit(state);
    std::ranges::copy(bytes, recurrent_.state(state).begin());
  }

  void accept_candidates(std::size_t segment, std::span<const int> offsets) override {
    recurrent_.accept_candidates(segment, offsets);
  }

 private:
  Plan plan(const StageSettings& stage, int rows) {
    return {{model_, ranges_, settings_, weights_}, stage, rows};
  }

  std::unique_ptr<Program> make_program(const Plan& plan, Compiler& compiler) {
    return std::make_unique<Program>(plan, compiler, GraphLoader::Memories{memory_, kv_owner_.memory_},
                                     HostMath{vectors_, kernels_});
  }

  std::vector<Tier> missing_tiers(const Program& program, int tokens) const {
    return program.missing_tiers(tokens, kv_owner_.cache_.capacity());
  }

  // Returns false if no rows are left.
  bool start_slice() {
    const Stage stage = slices_.waiting(Stage::prefill) > 0 ? Stage::prefill : Stage::generate;
    const int rows = slices_.waiting(stage);
    if (rows == 0) return false;
    // A few rows of a prompt, such as the one that a full cache hit costs, do not pay for a whole chunk.
    const bool is_chunk = stage == Stage::prefill && rows > generate_->rows();
    const int graph_rows = prefill_graph_rows(settings_.prefill, rows);
    if (is_chunk && graph_rows != prefill_->rows())
      prefill_ = make_program(plan(settings_.prefill, graph_rows), prefill_compiler_);
    runner_stage_ = is_chunk ? Stage::prefill : Stage::generate;
    Program& program = is_chunk ? *prefill_ : *generate_;
    slices_.take(stage, program.rows());
    runner_.emplace(SliceRunner::Shared{layer_embeddings_, batch_, slices_, kv_owner_.cache_, recurrent_,
                                        pool_, *lm_head_, scratch_},
                    program);
    return true;
  }

  StageView view_of(Stage stage) const {
    return stage == Stage::prefill ? StageView{prefill_compiler_, *prefill_}
                                   : StageView{generate_compiler_, *generate_};
  }

  model::Model model_;
  ActivationRanges ranges_;
  Settings settings_;
  StaticBackend& kv_owner_;  // An assistant reads its target's KV cache.
  Compiler::Shared shared_;
  base::LazyMemory embedding_;
  model::LayerEmbeddings layer_embeddings_;
  Compiler prefill_compiler_, generate_compiler_;
  DeviceMemory memory_;
  Weights weights_;

  // The host's own arithmetic.
  const cpu::Kernels& kernels_;
  cpu::Vectors vectors_;
  base::ThreadPool pool_;
  cpu::RecurrentLayers recurrent_;
  std::vector<float> scratch_;

  KvCache cache_;
  Slices slices_;
  std::unique_ptr<Program> prefill_, generate_;
  std::unique_ptr<LmHead> lm_head_;
  std::unique_ptr<Report> report_;
  backend::Layout layout_;

  // The forward pass that is in progress.
  backend::Batch batch_;
  std::optional<SliceRunner> runner_;    // Empty between slices.
  Stage runner_stage_ = Stage::prefill;  // The stage whose graphs it runs.
};

}  // namespace

std::unique_ptr<backend::Backend> make_static_backend(const PreparedModel& prepared, const Settings& settings,
                                                      const cpu::Settings& host,
                                                      const std::function<void(Graph&)>& before_compiling) {
  // Each instance of the CPU's plugin installs a signal stack of its own, and later frees it. Unless they end
  // in reverse order and on this thread, a freed one stays installed, and the next signal kills the process.
  const base::SignalStackGuard signal_stack;
  return translating_errors([&]() -> std::unique_ptr<backend::Backend> {
    if (prepared.model.spec.is_encoder()) return make_encoder_backend(prepared, settings);
    return std::make_unique<StaticBackend>(prepared, settings, host, before_compiling);
  });
}

}  // namespace octavo::openvino
