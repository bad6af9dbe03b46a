"""The part of `cuda.bindings.driver` that captures and launches CUDA graphs."""

from enum import IntEnum

from support.fakes.pycuda_driver import enqueue, streams

CUresult = IntEnum("CUresult", {"CUDA_SUCCESS": 0})
CUstreamCaptureMode = IntEnum("CUstreamCaptureMode", {"CU_STREAM_CAPTURE_MODE_THREAD_LOCAL": 1})
OK = CUresult.CUDA_SUCCESS


def cuStreamBeginCapture(hStream, mode):
    streams[hStream].capture = []
    return (OK,)


def cuStreamEndCapture(hStream):
    graph, streams[hStream].capture = streams[hStream].capture, None
    return OK, graph


def cuGraphInstantiate(hGraph, flags):
    return OK, list(hGraph)


def cuGraphDestroy(hGraph):
    hGraph.clear()
    return (OK,)


def cuGraphExecDestroy(hGraphExec):
    return cuGraphDestroy(hGraphExec)


def cuGraphLaunch(hGraphExec, hStream):
    for operation in hGraphExec:
        enqueue(hStream, operation)
    return (OK,)
