"""What NVIDIA's own NVRTC does, and the stand-in's does not."""

import os
import subprocess

import pytest
from test_cli import COMMAND

MODEL = """wootz-ir 1
graph "forward" {
  %x = input "x" : float32[64]
  %y = input "y" : float32[64]
  %product = mul %x, %x : float32[64]
  %difference = sub %product, %y : float32[64]
  %weight = constant "weight" data WEIGHT : float32[64]
  %z = max %difference, %weight : float32[64]
  output "z" = %z
}
""".replace("WEIGHT", str(list(range(64))))


@pytest.fixture(scope="module")
def compiled(tmp_path_factory):
    """The package, and the loader's account of the libraries that were sought while it was compiled."""
    folder = tmp_path_factory.mktemp("nvrtc")
    (folder / "model.wir").write_text(MODEL)
    result = subprocess.run(
        [COMMAND, "compile", "model.wir", "-o", "model.wootz", "--target", "native,cuda:sm_90"],
        cwd=folder,
        env=os.environ | {"WOOTZ_CACHE_DIR": str(folder), "LD_DEBUG": "libs"},
        capture_output=True,
        text=True,
        check=True,
    )
    assert "find library=libnvrtc.so" in result.stderr
    return (folder / "model.wootz").read_bytes(), result.stderr


def test_a_product_is_rounded_before_it_is_used(compiled):
    package, _ = compiled
    # In PTX, only a product that names its rounding is safe from being fused later.
    assert [word for word in (b"mul.f32", b"mul.rn.f32", b"fma.rn.f32") if word in package] == [b"mul.rn.f32"]


def test_only_weights_are_read_as_if_no_earlier_kernel_could_write_them(compiled):
    package, _ = compiled
    # Such a load may move above griddepcontrol.wait. The model has two inputs and one weight.
    assert (package.count(b"ld.global.v4"), package.count(b"ld.global.nc")) == (2, 1)


def test_compiling_for_a_named_chip_leaves_the_driver_alone(compiled):
    _, sought = compiled
    assert "libcuda.so" not in sought


def test_nvrtc_needs_no_library_path_to_find_its_builtins(compiled):
    _, sought = compiled
    assert "libnvrtc-builtins" in sought and "find library=libnvrtc-builtins" not in sought
