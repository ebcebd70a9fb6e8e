"""The tests and benchmarks that need a real GPU, and the bundle that takes them to one.

    make gpu-bundle PYTHON=python3.12 LLAMA_CPP=1   # Both are optional.
    build-gpu/build-llama-cpp                       # On the host, if it was packed. It needs CMake and nvcc.
    build-gpu/run results                           # On the host.

The bundle has stripped binaries, the libraries that a host may lack, and their licence notices. The host
needs no network and no copy of this tree. It needs a C library at least as new as this machine's, a C++
compiler, NVRTC, cuBLASLt, cuDNN, Python with NumPy and PyYAML, and 50 GB in /dev/shm, the temporary folder or
--scratch. Some parts also need PyTorch, pytest, transformers or compute-sanitizer, and say so. In order:

    kernels, pytest       The kernels' tests and those marked `gpu`, and both under compute-sanitizer.
    ceilings              Memory bandwidth; float32, TF32 and bfloat16 matmul; the cost of a launch.
    llama-8b, gemma4-31b  Q4_K_M with random weights. One sequence has a prompt of 512 tokens and decodes 128.
                          Then 8 and 32 sequences each decode 64 after 64.
    bert, vit, resnet-50  float16 with random weights at batch 1 and 32, beside eager PyTorch and
                          torch.compile in the modes reduce-overhead and max-autotune. PyTorch gets
                          Inductor's freezing, and channels last for ResNet.
    fusions               Five fused patterns beside torch.compile.
    sweep-llama-8b        The language model with dependent launch, and with the first and the last way of
                          every timed choice. The networks sweep these too.

Each part has its own process and time limit, and keeps the rows that it has finished. The networks and the
fusions compile side by side, and each pauses the others while it is timed.

Decoding is given as the weights read in a second, as a share of the measured and of the nominal bandwidth.
Before a setting is timed, the logits of steps with 1, 32 and 160 tokens are compared with the CPU's, and
dependent launch must leave the greedy text as it was. llama.cpp's programs show no outputs, so they are not
checked. The other benchmarks compare their results with PyTorch's.

The results are in results.txt, results.json and log.txt, with a profile of each case in profiles/, and the
times of every timed choice in choices.txt. The status is 1 if there is no GPU, or if a part failed or ran out
of time. All this has run only with --rehearse, on the stand-in, so the time limits are estimates.
"""
