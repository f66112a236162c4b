"""A released import path. The object map lives in `xiao_hei_vln.perception.mapping`."""

from xiao_hei_vln.perception.mapping.object_map import ObjectMap

__all__ = ["ObjectMap"]
