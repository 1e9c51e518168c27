"""One LSTM layer with a linear output, in PyTorch."""
import torch

from common import respond, measure_seconds

torch.set_num_threads(1)


class Network(torch.nn.Module):
    def __init__(self, inputs, units):
        super().__init__()
        self.layer = torch.nn.LSTM(int(inputs), int(units), batch_first=True)
        self.output = torch.nn.Linear(int(units), 1)

    def forward(self, windows):
        return self.output(self.layer(windows)[0][:, -1])


def predict(_, inputs, units, window):
    network, one = Network(inputs, units).eval(), torch.randn(1, int(window), int(inputs))
    with torch.inference_mode():
        return measure_seconds(lambda: network(one))


def train(_, inputs, units, window, batch):
    network = Network(inputs, units)
    optimiser = torch.optim.Adam(network.parameters(), fused=True)
    windows, targets = torch.randn(int(batch), int(window), int(inputs)), torch.randn(int(batch), 1)

    def step():
        optimiser.zero_grad()
        torch.nn.functional.mse_loss(network(windows), targets).backward()
        optimiser.step()

    return measure_seconds(step)


respond(predict=predict, train=train)
