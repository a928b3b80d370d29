"""The parsers of this folder, in order."""

from nodetriage.parse.ascend.vnpu import describe, device_info, engines, info, objects, settings, tables, volcano

PARSERS = (
    info.INFO_VNPU,
    settings.TEMPLATES,
    settings.SETTINGS,
    objects.ACCESS,
    objects.OBJECTS,
    describe.DESCRIBE,
    tables.TABLES,
    volcano.VOLCANO,
    device_info.DEVICE_INFO,
    engines.DOCKER,
    engines.CONTAINERD,
    engines.PROGRAMS,
)
