#pragma once

#include <span>

#include "compiler/passes/pass.hpp"
#include "wootz/device.hpp"

namespace wootz::compiler {

using passes::Pass;

// These take in the bodies of the graph's loops too.
std::optional<ir::Graph> run(const Pass& pass, const ir::Graph& graph, const passes::PassContext& context);
void check_guarantee(const Pass& pass, const ir::Graph& graph);
// This does not, and so saves a walk over a graph that is known to have none.
std::optional<ir::Graph> run_outside_loops(const Pass& pass, const ir::Graph& graph,
                                           const passes::PassContext& context);

// All the passes on the way to one device: the shared ones, and then its own.
using PassTable = std::span<const Pass>;

PassTable standard_pass_table(Device device = Device::cpu);
// Those of both standard tables, each once.
PassTable all_passes();

bool has_pass(PassTable table, std::string_view name);
// How many there are up to the last that all devices share.
size_t count_shared(PassTable passes);

// The passes that a module has still to go through, less those named. One that is on its way to another
// device has all of this device's own still to come. A name also stands for each longer one that starts with
// it and a dot, and can be skipped. Throws Error for a name that is unknown or that cannot be skipped.
std::vector<Pass> remaining_passes(PassTable table, const ir::Module& module,
                                   const std::vector<std::string>& skipped);

// Verifies a module, and holds it to the guarantees of the passes that it says it has been through.
void verify_stage(PassTable table, const ir::Module& module);

}  // namespace wootz::compiler
