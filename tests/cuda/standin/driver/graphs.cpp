// Capturing a stream's work, and replaying it.

#include <utility>

#include "driver/machine.hpp"
#include "driver/stream.hpp"

namespace standin {
namespace {

struct Graph {
  const Context* context;
  std::vector<Work> work;
};

auto& graphs() { return immortal<Handles<CUgraph, const Graph>>(); }
auto& executables() { return immortal<Handles<CUgraphExec, const Graph>>(); }

}  // namespace
}  // namespace standin

using namespace standin;

CUresult cuStreamBeginCapture(CUstream handle, CUstreamCaptureMode mode) {
  return call([&] {
    Stream& stream = stream_of(handle);
    require(!stream.is_legacy(), CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
            "the legacy stream cannot be captured");
    require(!stream.capture, CUDA_ERROR_ILLEGAL_STATE, "the stream is capturing already");
    stream.capture = {mode, std::this_thread::get_id()};
    ++counts().captures;
  });
}

CUresult cuStreamIsCapturing(CUstream handle, CUstreamCaptureStatus* status) {
  return call([&] {
    const std::optional<Capture>& capture = stream_of(handle).capture;
    *status = !capture                          ? CU_STREAM_CAPTURE_STATUS_NONE
              : capture->invalidated_by.empty() ? CU_STREAM_CAPTURE_STATUS_ACTIVE
                                                : CU_STREAM_CAPTURE_STATUS_INVALIDATED;
  });
}

CUresult cuStreamEndCapture(CUstream handle, CUgraph* graph) {
  return call([&] {
    Stream& stream = stream_of(handle);
    require(stream.capture.has_value(), CUDA_ERROR_ILLEGAL_STATE, "the stream is not capturing");
    Capture capture = *std::exchange(stream.capture, {});
    *graph = nullptr;
    require(capture.mode == CU_STREAM_CAPTURE_MODE_RELAXED || capture.thread == std::this_thread::get_id(),
            CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD, "another thread began the capture");
    require(capture.invalidated_by.empty(), CUDA_ERROR_STREAM_CAPTURE_INVALIDATED,
            "{} invalidated the capture", capture.invalidated_by);
    *graph = graphs().add(std::make_shared<Graph>(Graph{&stream.context, std::move(capture.work)}));
  });
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec* executable, CUgraph graph, unsigned long long flags) {
  return call([&] {
    require(flags == 0, CUDA_ERROR_NOT_SUPPORTED, "the stand-in takes no flags here");
    require_current(*graphs().at(graph)->context);
    *executable = executables().add(graphs().at(graph));
  });
}

CUresult cuGraphLaunch(CUgraphExec executable, CUstream handle) {
  return call([&] {
    const std::shared_ptr<const Graph> graph = executables().at(executable);
    require_current(*graph->context);
    stream_of(handle).forbid_in_capture("launching a graph");
    stream_of(handle).submit([graph] {
      for (const Work& work : graph->work) work();
    });
    ++counts().graph_launches;
  });
}

CUresult cuGraphDestroy(CUgraph graph) {
  return call([&] { graphs().remove(graph); });
}

CUresult cuGraphExecDestroy(CUgraphExec executable) {
  return call([&] { executables().remove(executable); });
}
