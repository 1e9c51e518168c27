package kinematics

import (
	"fmt"
	"slices"
	"strings"
)

// toolNames are the usual names of a tool's link, from the most specific.
var toolNames = []string{"tcp", "tool0", "flange", "ee_link"}

// chain is the joints from a tree's root to one of its links.
type chain []*urdfJoint

func (c chain) end() string { return c[len(c)-1].Child.Link }

func (c chain) driven() int {
	count := 0
	for _, joint := range c {
		if joint.driven() {
			count++
		}
	}
	return count
}

func chooseChain(joints []urdfJoint, tool string) (chain, error) {
	chains, err := allChains(joints)
	if err != nil {
		return nil, err
	}
	if tool != "" {
		at := slices.IndexFunc(chains, func(c chain) bool { return c.end() == tool })
		if at < 0 {
			return nil, fmt.Errorf("no joint leads to a link named %q", tool)
		}
		return chains[at], nil
	}
	for _, name := range toolNames {
		named := slices.DeleteFunc(slices.Clone(chains), func(c chain) bool {
			return !strings.HasSuffix(strings.ToLower(c.end()), name) || c.driven() == 0
		})
		if len(named) > 0 {
			return sharedChain(named)
		}
	}
	maxCount := slices.MaxFunc(chains, func(a, b chain) int { return a.driven() - b.driven() }).driven()
	return sharedChain(slices.DeleteFunc(chains, func(c chain) bool {
		isLeaf := !slices.ContainsFunc(joints, func(j urdfJoint) bool { return j.Parent.Link == c.end() })
		return c.driven() < maxCount || !isLeaf
	}))
}

// sharedChain returns what the candidates have in common. Fingers fork near the end; two arms fork
// near the root, and only the user can choose between those.
func sharedChain(candidates []chain) (chain, error) {
	first := candidates[0]
	shared := first
	for _, other := range candidates[1:] {
		n := 0
		for n < min(len(shared), len(other)) && shared[n] == other[n] {
			n++
		}
		if shared = shared[:n]; 2*shared.driven() <= first.driven() {
			return nil, fmt.Errorf("both %q and %q could hold the tool: name one as FILE#LINK", first.end(), other.end())
		}
	}
	return shared, nil
}

// allChains returns the chain that ends with each joint.
func allChains(joints []urdfJoint) ([]chain, error) {
	const maxDepth = 4 * maxLinks
	leadsTo := map[string]*urdfJoint{}
	for i := range joints {
		joint := &joints[i]
		if joint.Parent.Link == "" || joint.Child.Link == "" {
			return nil, fmt.Errorf("joint %q lacks a parent or a child link", joint.Name)
		}
		if other := leadsTo[joint.Child.Link]; other != nil {
			return nil, fmt.Errorf("link %q is the child of both %q and %q", joint.Child.Link, other.Name, joint.Name)
		}
		leadsTo[joint.Child.Link] = joint
	}
	chains := make([]chain, len(joints))
	for i := range joints {
		for joint := &joints[i]; joint != nil; joint = leadsTo[joint.Parent.Link] {
			if chains[i] = append(chains[i], joint); len(chains[i]) > maxDepth {
				return nil, fmt.Errorf("the links before joint %q form a loop, or are more than %d", joints[i].Name, maxDepth)
			}
		}
		slices.Reverse(chains[i])
	}
	return chains, nil
}
