"""The fakes declare only members, and parameter names, that the real libraries have."""

import inspect
import json
import re
import subprocess
import sys

import pytest

from support.fakes import cuda_driver, tensorrt

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs NVIDIA's Linux wheels")

# TensorRT's bindings are loaded over empty libraries, which is enough to read their docstrings.
READ_DOCSTRINGS_SCRIPT = """
import ctypes, json, operator, subprocess, sys
from importlib.metadata import version
symbols = '''createInferBuilder_INTERNAL createInferRefitter_INTERNAL createInferRuntime_INTERNAL
createNvOnnxParserRefitter_INTERNAL createNvOnnxParser_INTERNAL getBuilderPluginRegistry
getNvOnnxParserVersion getPluginRegistry initLibNvInferPlugins'''.split()
source = ''.join(f'void *{name}(void) {{ return 0; }}' for name in symbols).encode()
for name in ('nvinfer', 'nvinfer_plugin', 'nvonnxparser'):
    name = f"lib{name}.so.{version('tensorrt-cu13-bindings').split('.')[0]}"
    command = ['cc', '-shared', '-fPIC', '-xc', '-', f'-Wl,-soname,{name}', '-o', name]
    subprocess.run(command, input=source, check=True)
    ctypes.CDLL(f'./{name}')
import tensorrt_bindings as trt
print(json.dumps({name: str(operator.attrgetter(name)(trt).__doc__) for name in sys.argv[1:]}))
"""
BUILDER_MEMBERS = [  # the builder tests call these only in TensorRT for RTX
    "Builder.build_serialized_network",
    "BuilderFlag.TF32",
    "IBuilderConfig.clear_flag",
    "ILogger.Severity.ERROR",
    "IOptimizationProfile.set_shape",
    "NetworkDefinitionCreationFlag.STRONGLY_TYPED",
    "OnnxParser.get_error",
]


def test_tensorrt_fake_matches_both_libraries(tmp_path):
    rtx = pytest.importorskip("tensorrt_rtx")
    methods = {
        (class_name, name): method
        for class_name, fake_class in inspect.getmembers(tensorrt, inspect.isclass)
        if fake_class.__module__ == tensorrt.__name__
        for name, method in inspect.getmembers(fake_class, inspect.isfunction)
        if not name.startswith("_")
    }
    assert len(methods) > 10
    names = [*map(".".join, methods), *BUILDER_MEMBERS]
    command = [sys.executable, "-c", READ_DOCSTRINGS_SCRIPT, *names]
    docstrings = json.loads(subprocess.check_output(command, cwd=tmp_path))
    for (class_name, name), method in methods.items():
        parameters = list(inspect.signature(method).parameters)
        rtx_docstring = getattr(getattr(rtx, class_name), name).__doc__
        for docstring in (docstrings[f"{class_name}.{name}"], rtx_docstring):
            overloads = re.findall(r"\((self: .*)\) ->", docstring)
            assert parameters in [re.findall(r"(\w+): ", x)[: len(parameters)] for x in overloads]
    assert hasattr(rtx.IRuntimeConfig, "dynamic_shapes_kernel_specialization_strategy")
    assert hasattr(rtx.DynamicShapesKernelSpecializationStrategy, "EAGER")


def test_cuda_driver_fake_matches_library():
    from cuda.bindings import driver

    for name, function in inspect.getmembers(cuda_driver, inspect.isfunction):
        if name.startswith("cu"):
            expected = inspect.signature(getattr(driver, name)).parameters
            assert list(inspect.signature(function).parameters) == list(expected)
    for fake_enum in (cuda_driver.CUresult, cuda_driver.CUstreamCaptureMode):
        real_enum = getattr(driver, fake_enum.__name__)
        assert all(getattr(real_enum, member.name) == member for member in fake_enum)
