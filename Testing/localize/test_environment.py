import numpy as np
import pytest
import torch
from gymnasium.utils.env_checker import check_env
from hypothesis import given
from hypothesis import strategies as st

from brainrl.imaging.geometry import as_slices, bounds_iou, bounds_size
from brainrl.localize.actions import MIN_SIZE_MM, STOP, ActionSet, ActionSettings
from brainrl.localize.agent import Agent
from brainrl.localize.environment import BoxEnvironment, boxes_of, initial_states, targets_of
from brainrl.localize.gym import GymBoxEnv
from brainrl.localize.practice import PracticeImage, training_environment
from brainrl.localize.rewards import PAPER_REWARD, RewardSettings, trajectory_rewards
from brainrl.localize.settings import LocalizerSettings
from brainrl.localize.starts import displaced, fitted
from brainrl.localize.views import BOX_CHANNEL, SearchImage
from brainrl.presets import load_preset
from brainrl.rl.dqn import DQNLearner
from brainrl.rl.training import run_training, seeded

DEFAULT, PAPER = (load_preset("tumor", name, LocalizerSettings) for name in ("default", "sbl-dqn"))
SHAPE = (60, 80, 40)


def block_image(bounds):
    lesion = np.zeros(SHAPE, bool)
    lesion[as_slices(np.asarray(bounds))] = True
    image = SearchImage.of(np.repeat(lesion[..., None], 4, -1) * 2.0, np.ones(SHAPE, bool), lesion * 0.99)
    return PracticeImage(image, lesion, ("t1",))


def random_blocks(count, seed):
    rng = np.random.default_rng(seed)
    return [
        block_image([low, low + rng.integers(10, 20, 3)])
        for low in rng.integers(np.subtract(SHAPE, 20), size=(count, 3))
    ]


@given(st.integers(0, 10_000), st.sampled_from([2, 3]))
def test_no_action_takes_a_box_out_of_its_image(seed, dimensions):
    box = fitted(np.sort(np.random.default_rng(seed).uniform(-20, 90, (2, dimensions)), axis=0), SHAPE)
    actions = ActionSet(ActionSettings(), dimensions)
    after = actions.outcomes(box[None], np.array([SHAPE[:dimensions]]))[0]
    assert (after >= 0).all()
    assert (after <= SHAPE[:dimensions]).all()
    assert (bounds_size(after) >= MIN_SIZE_MM).all()
    assert (
        bounds_size(after)[[name.startswith("move") for name in actions.names()]] == bounds_size(box)
    ).all()


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("stop", [[20, 20, 20], [30, 40, 30]]),
        ("move right 30%", [[23, 20, 20], [33, 40, 30]]),
        ("extend left 1 mm", [[19, 20, 20], [30, 40, 30]]),
        ("trim anterior 40%", [[20, 20, 20], [30, 32, 30]]),
        ("zoom in 40%", [[22, 24, 22], [28, 36, 28]]),
    ],
)
def test_actions_do_what_their_names_say(name, expected):
    actions = ActionSet(ActionSettings(), 3)
    after = actions.outcomes(np.array([[[20, 20, 20], [30, 40, 30]]]), np.array([SHAPE]))
    assert after[0, actions.names().index(name)].tolist() == expected


def test_the_paper_preset_has_its_actions_state_reward_and_size():
    settings = PAPER.slice_agent.environment
    assert [name.removesuffix(" 10%") for name in settings.action_set.names()] == [
        "stop", "zoom in", "zoom out", "move left", "move right", "move posterior", "move anterior",
    ]  # fmt: skip
    environment = BoxEnvironment(settings, [block_image([[20, 20, 5], [30, 30, 15]]).image])
    states = initial_states(
        np.array([[[20, 20], [40, 30]]]), slices=10, targets=np.array([[[20, 20], [30, 30]]])
    )
    stop, *_, forward = environment.all_rewards(states)[0]
    assert stop == pytest.approx(0.5 - 0.5 * 5 / 100 - 0.25 - 0.001 + 1)
    assert forward == pytest.approx(90 / 210 - 0.5 * 26**0.5 / 100 - 0.25 - 0.001)
    views, context = environment.observe(environment.step(states, np.array([4])).states)
    assert views.shape == (1, 1, 4, 64, 64)
    assert context[0, 4:].tolist() == pytest.approx([1 / 300, 0, 0, 0, 0, 1, 0, 0])
    assert settings.reward == PAPER_REWARD
    assert round(sum(one.numel() for one in Agent(PAPER.slice_agent).parameters()), -5) == 4_100_000


def test_hovering_pays_under_the_papers_reward_and_not_under_ours():
    target = np.array([[20, 20], [40, 40]])
    hovering = np.array([target, target + 1] * 10 + [target])
    for reward, hovering_wins in ((PAPER_REWARD, True), (RewardSettings(), False)):
        returns = [
            trajectory_rewards(reward, boxes, target, SHAPE[:2]).sum() for boxes in (hovering, target[None])
        ]
        assert (returns[0] > returns[1]) == hovering_wins


def test_running_out_of_steps_is_not_stopping():
    settings = DEFAULT.volume_agent.environment.model_copy(update={"max_steps": 1})
    environment = BoxEnvironment(settings, [random_blocks(1, 0)[0].image])
    outcome = environment.step(initial_states(np.array([[[0] * 3, [9] * 3]] * 2)), np.array([STOP, 1]))
    assert (outcome.terminated.tolist(), outcome.truncated.tolist()) == ([True, False], [False, True])


def test_the_agent_sees_the_lesion_where_it_is_and_never_sees_the_target():
    lesion = np.array([[20, 24, 12], [36, 56, 28]])
    environment = BoxEnvironment(DEFAULT.volume_agent.environment, [block_image(lesion).image])
    views, context = environment.observe(
        initial_states(np.array([lesion] * 2), targets=np.array([lesion, lesion * 0]))
    )
    assert torch.equal(views[0], views[1])
    assert torch.equal(context[0], context[1])
    assert torch.allclose(views[0, :, BOX_CHANNEL - 1], views[0, :, BOX_CHANNEL], atol=0.02)
    assert views[0, :, BOX_CHANNEL].mean() == pytest.approx(4 / 9)


@pytest.mark.parametrize("agent", [DEFAULT.volume_agent, DEFAULT.slice_agent, PAPER.slice_agent])
def test_gymnasium_accepts_the_adapter(agent):
    adapter = GymBoxEnv(training_environment(agent, random_blocks(2, 0)))
    check_env(adapter, skip_render_check=True)
    adapter.reset(seed=0)
    assert adapter.step(STOP)[2:4] == (True, False)


def test_a_box_agent_learns_to_fit_unseen_blocks():
    settings = DEFAULT.slice_agent.model_copy(update={"other_planes": False})
    with seeded(0):
        agent = Agent(settings)
    dqn = settings.dqn.model_copy(update={"batch": 48, "episodes": 16})
    run_training(
        DQNLearner(training_environment(settings, random_blocks(20, 0)), agent.network, dqn), 150, stage=""
    )
    unseen, rng = training_environment(settings, random_blocks(10, 1)), np.random.default_rng(2)
    starts = unseen.start(60, rng)
    starts = starts[targets_of(starts).any(axis=(1, 2))]
    boxes_of(starts)[:] = [displaced(target, SHAPE, (0.1, 0.4), rng) for target in targets_of(starts)]
    boxes = np.array([episode.box for episode in agent.search(unseen.images, starts)])
    assert bounds_iou(boxes, targets_of(starts)).mean() > 0.7
