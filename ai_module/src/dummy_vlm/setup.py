from setuptools import setup

setup(
    name="dummy_vlm",
    version="0.1.0",
    packages=[],
    scripts=["scripts/dummyVLM"],
    data_files=[
        ("share/ament_index/resource_index/packages", ["resource/dummy_vlm"]),
        ("share/dummy_vlm", ["package.xml"]),
        ("share/dummy_vlm/config", ["config/xiao_hei.env"]),
        ("share/dummy_vlm/launch", ["launch/dummy_vlm.launch"]),
        ("share/dummy_vlm/rviz", ["rviz/xiao_hei.rviz"]),
    ],
)
