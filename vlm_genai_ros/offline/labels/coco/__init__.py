"""COCO JSON as labels, as CVAT, Label Studio and Roboflow export it."""
