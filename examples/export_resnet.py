"""Exports a pretrained ResNet for classify.c: python export_resnet.py FOLDER. Needs timm."""

import sys
from pathlib import Path

import clgen
import timm
import torch
from timm.data.imagenet_info import ImageNetInfo


class Classifier(torch.nn.Module):
    """From RGB bytes to the probability of each class, so that the C program needs no more."""

    def __init__(self) -> None:
        super().__init__()
        self.network = timm.create_model("resnet50.a1_in1k", pretrained=True)
        self.mean = torch.nn.Buffer(torch.tensor([0.485, 0.456, 0.406]))
        self.deviation = torch.nn.Buffer(torch.tensor([0.229, 0.224, 0.225]))

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        image = (pixels / 255 - self.mean) / self.deviation
        scores: torch.Tensor = self.network(image.permute(2, 0, 1)[None])
        return scores.softmax(1)


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    clgen.export(Classifier().eval(), torch.zeros(224, 224, 3, dtype=torch.uint8), folder)
    labels = map(ImageNetInfo().index_to_description, range(1000))
    (folder / "labels.txt").write_text("".join(f"{label}\n" for label in labels))
