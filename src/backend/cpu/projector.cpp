#include "backend/cpu/projector.h"

#include <cstring>

namespace octavo::cpu {
namespace {

// The rows that go through all the panels together. More would push their inputs out of the cache.
constexpr int kSlabRows = 256;
constexpr int kResultFloats = kSlabRows * kPanelRows;

void add_panel_row(float* __restrict to, const float* __restrict from) {
  for (int i = 0; i < kPanelRows; ++i) to[i] += from[i];
}

}  // namespace

Projector::Projector(const Kernels& kernels, base::ThreadPool& pool)
    : kernels_(kernels), pool_(pool), scratch_(2 * kResultFloats) {
  scratch_.reserve(pool.size());
}

template <class Body>
void Projector::for_each_task(int panels, int rows, const Body& body) {
  const int slabs = (rows + kSlabRows - 1) / kSlabRows;
  for (int slab = 0; slab < slabs; ++slab) {
    const int first = static_cast<int>(std::int64_t{rows} * slab / slabs);
    const int count = static_cast<int>(std::int64_t{rows} * (slab + 1) / slabs) - first;
    pool_.run(panels, [&](int panel, int thread) { body(Task{panel, first, count, scratch_[thread]}); });
  }
}

void Projector::multiply(const Activations& in, const Linear& linear, const Task& task, float* out) const {
  const PackedMatrix& weight = linear.weight;
  kernels_.multiply[static_cast<int>(weight.format())]({weight.panel(task.panel), weight.block_count(),
                                                        task.rows, in.blocks(task.first_row),
                                                        in.floats(task.first_row), out});
  if (linear.bias.empty()) return;
  for (int r = 0; r < task.rows; ++r)
    add_panel_row(out + r * kPanelRows, &linear.bias[task.panel * kPanelRows]);
}

void Projector::assign(const Activations& in, int rows, std::span<const Target> targets) {
  int panels = 0;
  for (const Target& target : targets) panels += target.linear->weight.panels();
  for_each_task(panels, rows, [&](Task task) {
    const Target* target = targets.data();
    for (; task.panel >= target->linear->weight.panels(); ++target)
      task.panel -= target->linear->weight.panels();
    multiply(in, *target->linear, task, task.scratch);
    const int column = task.panel * kPanelRows;
    const int count = std::min(kPanelRows, target->columns - column);
    for (int r = 0; r < task.rows; ++r) {
      std::memcpy(target->out + (task.first_row + r) * target->stride + column, task.scratch + r * kPanelRows,
                  count * sizeof(float));
    }
  });
}

void Projector::accumulate(const Activations& in, int rows, const Linear& linear,
                           const base::RowBuffer<float>& out) {
  for_each_task(linear.weight.panels(), rows, [&](const Task& task) {
    multiply(in, linear, task, task.scratch);
    for (int r = 0; r < task.rows; ++r) {
      add_panel_row(out[task.first_row + r] + task.panel * kPanelRows, task.scratch + r * kPanelRows);
    }
  });
}

void Projector::swiglu(const Activations& in, int rows, const Linear& gate, const Linear& up,
                       Activations& out) {
  static_assert(kPanelRows == kBlockColumns, "a panel's outputs are one block of the next product's inputs");
  for_each_task(gate.weight.panels(), rows, [&](const Task& task) {
    float* gates = task.scratch;
    float* ups = task.scratch + kResultFloats;
    multiply(in, gate, task, gates);
    multiply(in, up, task, ups);
    kernels_.swiglu(gates, ups, task.rows * kPanelRows);
    for (int r = 0; r < task.rows; ++r) {
      out.set(task.first_row + r, task.panel * kPanelRows, gates + r * kPanelRows, kPanelRows);
    }
  });
}

}  // namespace octavo::cpu
