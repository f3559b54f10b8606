#include "backend/openvino/run/encoder_backend.h"

#include <bit>

#include "backend/openvino/graph/ir.h"
#include "backend/openvino/graph/operations.h"
#include "backend/openvino/run/compiler.h"
#include "backend/openvino/run/host_rows.h"
#include "backend/openvino/slices.h"
#include "base/os/signal_stack.h"
#include "model/fingerprint.h"
#include "model/forward.h"

namespace octavo::openvino {
namespace {

constexpr int kFewestEncoderRows = 64;
// Attention costs the square of the rows, whoever they belong to. So only a longer text gets more than these.
constexpr int kPackedEncoderRows = 256;

int encoder_rows_for(int tokens) {
  return static_cast<int>(std::bit_ceil<unsigned>(std::max(tokens, kFewestEncoderRows)));
}

Graph build_encoder_graph(const GraphSource& source, int rows) {
  const model::ModelSpec& spec = source.model.spec;
  Operations ops(source, source.settings.prefill, rows, {.rows = rows});
  Operations::Rows residual = model::embed(ops, spec);
  for (int layer = 0; layer < spec.layer_count(); ++layer)
    model::after_mixer(ops, spec, layer,
                       model::mix(ops, spec, layer, model::before_mixer(ops, spec, layer, residual)),
                       residual);
  ops.trace().output({Port::hidden, spec.layer_count()}, residual.value);
  return source.weights.with_constants(std::move(ops.trace()).finish().front().graph,
                                       /*keeps_matrices=*/true);
}

class EncoderBackend final : public backend::Backend {
 public:
  EncoderBackend(const PreparedModel& prepared, const Settings& settings)
      : model_(prepared.model),
        ranges_(prepared.ranges),
        settings_(settings),
        shared_{.core = Core(),
                .progress = {settings.on_compile, 0, 1},
                .model = model::identify_with_spec(model_)},
        embedding_(copy_embedding(model_)),
        compiler_(shared_, "prefill", settings_.prefill, settings_),
        weights_(model_, settings_, memory_),
        values_(std::max(model_.spec.hidden_size, model_.spec.largest(&model::Attention::head_size))) {
    shared_.progress.report();
    graph_with(
        encoder_rows_for(std::min(model_.spec.context, kPackedEncoderRows)));  // It reads all the weights.
    layout_ = {.page_tokens = settings.page_tokens,
               .groups = {{"attention", 0, "none", static_cast<std::size_t>(settings.page_tokens)}},
               .backend = "openvino",
               .device = settings.prefill.device,
               .weights = weights_.description(),
               .weight_bytes = weights_.bytes()};
  }

  const backend::Layout& layout() const override { return layout_; }
  base::Digest fingerprint() const override { return shared_.model; }

  // Its pages only count tokens, and hold nothing.
  void reserve_pages(int /*count*/) override {}
  void copy_slots(std::span<const backend::SlotCopy> /*copies*/) override {}
  void read_page(backend::PageId /*page*/, int /*slots*/, std::span<std::byte> /*out*/) const override {}
  void write_page(backend::PageId /*page*/, int /*slots*/, std::span<const std::byte> /*bytes*/) override {}

  int count_missing_tiers(int tokens) const override { return static_cast<int>(missing_rows(tokens).size()); }

  bool compile_missing_tier(int tokens) override {
    const std::vector<int> missing = missing_rows(tokens);
    if (!missing.empty()) translating_errors([&] { graph_with(missing.front()); });
    return !missing.empty();
  }

  void start(const backend::Batch& batch) override {
    waiting_ = batch.segments;
    next_features_ = batch.features.data();
  }

  bool advance() override {
    rows_.clear();
    do {
      for (const backend::Row& row : waiting_.front().rows) rows_.push_back(&row);
      waiting_ = waiting_.subspan(1);
    } while (!waiting_.empty() && rows_.size() + waiting_.front().rows.size() <= kPackedEncoderRows);
    translating_errors([&] { run(graph_with(encoder_rows_for(static_cast<int>(rows_.size())))); });
    return waiting_.empty();
  }

 private:
  struct Compiled {
    Request request;
    std::vector<std::pair<Port, Tensor>> inputs;
    Tensor output;
  };

  std::vector<int> missing_rows(int tokens) const {
    const int most = encoder_rows_for(std::max(std::min(tokens, model_.spec.context), kPackedEncoderRows));
    std::vector<int> missing;
    for (int rows = kFewestEncoderRows; rows <= most; rows *= 2) {
      if (!compiled_.contains(rows)) missing.push_back(rows);
    }
    return missing;
  }

  Compiled& graph_with(int rows) {
    if (!compiled_.contains(rows)) {
      const base::SignalStackGuard signal_stack;
      const Graph graph = build_encoder_graph({model_, ranges_, settings_, weights_}, rows);
      Compiled made{Request(compiler_.compile(graph))};
      for (std::size_t index = 0; index < graph.inputs.size(); ++index)
        made.inputs.emplace_back(graph.inputs[index],
                                 made.request.input(index, graph.parameters[index].type()));
      made.output = made.request.output(0, graph.results[0].type());
      compiled_.emplace(rows, std::move(made));
    }
    return compiled_.at(rows);
  }

  void run(Compiled& graph) {
    for (const auto& [port, tensor] : graph.inputs) {
      const HostRows input(tensor);
      input.clear_from(0);  // The rows of padding see all rows, and no other row sees them.
      for (int column = 0; column < std::ssize(rows_); ++column) {
        if (port.kind == Port::hidden) write_embedding(column, input);
        if (port.kind == Port::mask) write_mask(column, model_.spec.attention(port.layer).window, input);
        if (port.kind == Port::cosines || port.kind == Port::sines) write_rotation(column, port, input);
      }
    }
    graph.request.infer();
    const HostRows output(graph.output);
    for (int column = 0; column < std::ssize(rows_); ++column) {
      if (rows_[column]->wants_features)
        output.read(column, std::exchange(next_features_, next_features_ + output.width()),
                    ranges_.residual());
    }
  }

  void write_embedding(int column, const HostRows& input) {
    const backend::Row& row = *rows_[column];
    model_.embedding().read_floats(row.token, values_.data());
    if (model_.spec.token_types > 0) {
      model::add_position_and_type(model_.norms.at(model::Role::position_embedding).data(),
                                   model_.norms.at(model::Role::type_embedding).data(), row.position,
                                   row.token_type, std::span(values_).first(input.width()));
    }
    input.write(column, values_.data(), ranges_.residual() / model_.spec.embedding_scale);
  }

  void write_mask(int column, int window, const HostRows& input) {
    const int reach = window > 0 ? window - 1 : model_.spec.context;
    mask_.assign(input.width(), kMasked);
    std::fill(mask_.begin() + column - std::min(rows_[column]->position, reach),
              mask_.begin() + column + std::min(rows_[column]->ahead, reach) + 1, 0.0F);
    input.write(column, mask_.data());
  }

  void write_rotation(int column, Port port, const HostRows& input) {
    const std::size_t half = input.width() / 2;
    for (std::size_t pair = 0; pair < half; ++pair) {
      const model::CosSin rotation =
          model_.spec.attention(port.layer).rope.rotation(rows_[column]->position, pair);
      values_[pair] = values_[half + pair] = port.kind == Port::cosines ? rotation.cosine : rotation.sine;
    }
    input.write(column, values_.data());
  }

  model::Model model_;
  ActivationRanges ranges_;
  Settings settings_;
  Compiler::Shared shared_;
  base::LazyMemory embedding_;
  Compiler compiler_;
  DeviceMemory memory_;
  Weights weights_;
  std::map<int, Compiled> compiled_;  // By their rows.
  backend::Layout layout_;

  std::span<const backend::Segment> waiting_;
  std::vector<const backend::Row*> rows_;  // Those of the current call.
  float* next_features_ = nullptr;
  std::vector<float> values_, mask_;
};

}  // namespace

std::unique_ptr<backend::Backend> make_encoder_backend(const PreparedModel& prepared,
                                                       const Settings& settings) {
  return std::make_unique<EncoderBackend>(prepared, settings);
}

void export_encoder_graphs(const PreparedModel& prepared, const Settings& settings, int context,
                           const GraphVisitor& visit) {
  DeviceMemory memory;
  Weights weights(prepared.model, settings, memory);
  for (int rows = kFewestEncoderRows; rows <= encoder_rows_for(std::max(context, kPackedEncoderRows));
       rows *= 2) {
    const Graph graph = build_encoder_graph({prepared.model, prepared.ranges, settings, weights}, rows);
    visit({fmt::format("rows{}", rows), backend::Stage::prefill, rows, rows, 1,
           effective_properties(settings.prefill, settings),
           [&](const std::filesystem::path& path) { save_graph(graph, path); }});
  }
}

}  // namespace octavo::openvino
