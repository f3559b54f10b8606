#include "backend/cpu/projector.h"

#include <cstring>
#include <utility>

namespace octavo::cpu {
namespace {

// Each slab reads all the weights, and a thread with fewer rows than this would wait for them.
constexpr int kMinOwnRows = 96;
constexpr int kFewRows = 12, kTasksPerThread = 4;
constexpr int kResultFloats = Projector::kSlabRows * kPanelRows;

void add_panel_row(float* __restrict to, const float* __restrict from) {
  for (int i = 0; i < kPanelRows; ++i) to[i] += from[i];
}

void add_panel_row(float* __restrict to, const float* __restrict from, float factor) {
  for (int i = 0; i < kPanelRows; ++i) to[i] += factor * from[i];
}

void scale_panel_row(float* row, float factor) {
  for (int i = 0; i < kPanelRows; ++i) row[i] *= factor;
}

// Fetches a product's destination while the product is computed.
void prefetch_panel_rows(const float* first, std::size_t stride, int rows) {
  for (int r = 0; r < rows; ++r) {
    for (int i = 0; i < kPanelRows; i += kCacheLineFloats) __builtin_prefetch(first + r * stride + i, 1, 2);
  }
}

}  // namespace

void clamp_to(model::Range range, const float* in, int count, float* out) {
  std::transform(in, in + count, out,
                 [=](float value) { return std::min(std::max(value, range.least), range.most); });
}

Projector::MlpWeights::MlpWeights(const Weights& weights, const model::Mlp& mlp, int layer, int expert)
    : gate(mlp.has_gate() ? &weights.linear({layer, model::Role::gate, expert}) : nullptr),
      up(&weights.linear({layer, model::Role::up, expert})),
      down(&weights.linear({layer, model::Role::down, expert})),
      activation(mlp.activation) {}

Projector::Projector(const Kernels& kernels, base::ThreadPool& pool, AdapterProducts* adapters)
    : kernels_(kernels), pool_(pool), adapters_(adapters), scratch_(2 * kResultFloats) {
  scratch_.reserve(pool.size());
}

template <class Body>
void Projector::for_each_task(const Activations& in, int panels, const Body& body) {
  const int rows = in.rows();
  const std::int64_t units = (rows + in.row_multiple() - 1) / in.row_multiple();
  // With enough rows, each thread gets a slab of its own, and its activations never cross to another core.
  const int slabs =
      std::max((rows + kSlabRows - 1) / kSlabRows, std::min(pool_.threads(), rows / kMinOwnRows));
  const auto first_row = [&](int slab) {
    return std::min(static_cast<int>(units * slab / slabs) * in.row_multiple(), rows);
  };
  pool_.run(slabs * panels, [&](int task, int thread) {
    const int first = first_row(task / panels);
    body(Task{task % panels, first, first_row(task / panels + 1) - first, scratch_[thread]});
  });
}

void Projector::start_adapters(const Activations& in, std::span<const Linear* const> linears) const {
  if (adapters_ != nullptr) adapters_->reduce(in, linears);
}

void Projector::multiply(const Activations& in, const Linear& linear, const Task& task, float* out) const {
  in.multiply(linear.weight, task.panel, task.first_row, task.rows, prefetching_, out);
  if (!linear.adapters.empty()) adapters_->add(linear, task.panel, task.first_row, task.rows, out);
  for (int r = 0; r < task.rows && !linear.bias.empty(); ++r)
    add_panel_row(out + r * kPanelRows, &linear.bias[task.panel * kPanelRows]);
  if (linear.output_range) clamp_to(*linear.output_range, out, task.rows * kPanelRows, out);
  for (int r = 0; r < task.rows && linear.scale != 1; ++r)
    scale_panel_row(out + r * kPanelRows, linear.scale);
}

void Projector::assign(const Activations& in, std::span<const Target> targets) {
  int panels = 0;
  for (const Target& target : targets) panels += target.linear->weight.panels();
  std::array<const Linear*, AdapterProducts::kMaxLinears> linears{};
  std::ranges::transform(targets, linears.begin(), &Target::linear);
  start_adapters(in, std::span(linears).first(targets.size()));
  for_each_task(in, panels, [&](Task task) {
    const Target* target = targets.data();
    for (; task.panel >= target->linear->weight.panels(); ++target)
      task.panel -= target->linear->weight.panels();
    const int column = task.panel * kPanelRows;
    prefetch_panel_rows(target->out + task.first_row * target->stride + column, target->stride, task.rows);
    multiply(in, *target->linear, task, task.scratch);
    if (target->cap != 0) kernels_.soft_cap(task.scratch, task.rows * kPanelRows, target->cap);
    const int count = std::min(kPanelRows, target->columns - column);
    for (int r = 0; r < task.rows; ++r) {
      float* to = target->out + (task.first_row + r) * target->stride + column;
      const float* from = task.scratch + r * kPanelRows;
      if (count == kPanelRows) {
        std::memcpy(to, from, kPanelRows * sizeof(float));  // A copy of a fixed length is inlined.
      } else {
        std::memcpy(to, from, count * sizeof(float));
      }
    }
  });
}

void Projector::accumulate(const Activations& in, const Linear& linear, const base::RowBuffer<float>& out) {
  start_adapters(in, std::array{&linear});
  for_each_task(in, linear.weight.panels(), [&](const Task& task) {
    prefetch_panel_rows(out[task.first_row] + task.panel * kPanelRows, out.stride(), task.rows);
    multiply(in, linear, task, task.scratch);
    for (int r = 0; r < task.rows; ++r) {
      add_panel_row(out[task.first_row + r] + task.panel * kPanelRows, task.scratch + r * kPanelRows);
    }
  });
}

void Projector::gate_panel(const Activations& in, const MlpWeights& mlp, const Task& task,
                           Activations& out) const {
  static_assert(kPanelRows == kBlockColumns, "a panel's outputs are one block of the next product's inputs");
  float* gates = task.scratch;
  float* ups = task.scratch + kResultFloats;
  if (mlp.gate != nullptr) multiply(in, *mlp.gate, task, gates);
  multiply(in, *mlp.up, task, ups);
  kernels_.gate[static_cast<int>(mlp.activation)](gates, ups, task.rows * kPanelRows);
  if (mlp.down->input_range) clamp_to(*mlp.down->input_range, gates, task.rows * kPanelRows, gates);
  if (!mlp.down->input_factors.empty())
    mlp.down->transform_input(kernels_, gates, task.panel * kPanelRows, 0, task.rows, gates);
  out.set_blocks(task.panel, task.first_row, task.rows, gates);
}

void Projector::gated(const Activations& in, const MlpWeights& mlp, Activations& out) {
  out.resize(in.rows());
  const std::array linears{mlp.up, mlp.gate};
  start_adapters(in, std::span(linears).first(mlp.gate != nullptr ? 2 : 1));
  for_each_task(in, mlp.up->weight.panels(), [&](const Task& task) { gate_panel(in, mlp, task, out); });
}

void Projector::accumulate_mlps(std::span<RowGroup> groups, const base::RowBuffer<float>& out) {
  const auto task_of = [&](const RowGroup& group, int panel, int thread) {
    return Task{panel, group.first_row, static_cast<int>(group.members.size()), scratch_[thread]};
  };
  int tasks = 0;
  std::size_t members = 0;
  for (RowGroup& group : groups) {
    group.first_task = std::exchange(tasks, tasks + group.weights.up->weight.panels());
    members += group.members.size();
  }
  pool_.run(tasks, [&](int task, int thread) {
    const RowGroup& group = *std::prev(std::ranges::upper_bound(groups, task, {}, &RowGroup::first_task));
    gate_panel(*group.in, group.weights, task_of(group, task - group.first_task, thread), *group.gated);
  });
  // A task takes the same columns from every group, so no two add to one place. With few rows, memory is the
  // limit and needs long streams. With many, a fast core can take over tasks from a slow one.
  const int panels = groups.front().weights.down->weight.panels();
  const int parts =
      std::min(panels, pool_.threads() * (members > kFewRows * groups.size() ? kTasksPerThread : 1));
  pool_.run(parts, [&](int part, int thread) {
    for (const RowGroup& group : groups) {
      for (int panel = panels * part / parts; panel < panels * (part + 1) / parts; ++panel) {
        const Task task = task_of(group, panel, thread);
        multiply(*group.gated, *group.weights.down, task, task.scratch);
        const float* result = task.scratch;
        for (const auto [row, share] : group.members)
          add_panel_row(out[row] + panel * kPanelRows, std::exchange(result, result + kPanelRows), share);
      }
    }
  });
}

}  // namespace octavo::cpu
