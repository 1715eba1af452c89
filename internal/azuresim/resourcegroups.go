package azuresim

import (
	"cmp"
	"net/http"
	"regexp"
	"strings"
	"unicode/utf8"
)

const succeeded = "Succeeded"

type provisioning struct {
	State string `json:"provisioningState"`
}

// plainResource is a resource group, or a seeded resource.
type plainResource struct {
	envelope
	Location   string            `json:"location"`
	ManagedBy  string            `json:"managedBy,omitempty"`
	Tags       map[string]string `json:"tags,omitzero"`
	Properties provisioning      `json:"properties"`
}

var groupOrStackShape = regexp.MustCompile(`^[-\p{L}\p{N}_.()]*[-\p{L}\p{N}_()]$`)

// isGroupOrStackName is the rule that resource groups and stacks share.
func isGroupOrStackName(name string) bool {
	return utf8.RuneCountInString(name) <= 90 && groupOrStackShape.MatchString(name)
}

func longerThan(text string, limit int) bool { return utf8.RuneCountInString(text) > limit }

// region is a location's short name: "West Europe" is westeurope.
func region(location string) string { return strings.ToLower(strings.ReplaceAll(location, " ", "")) }

func getResourceGroup(c *call) *reply {
	if o := c.stored(); o != nil {
		return o.reply(http.StatusOK)
	}
	return missingGroup(c.name)
}

func headResourceGroup(c *call) *reply {
	if c.stored() == nil {
		return (&reply{status: http.StatusNotFound}).fromGateway()
	}
	return &reply{status: http.StatusNoContent}
}

func putResourceGroup(c *call) *reply {
	var sent plainResource
	if refusal := c.read(&sent); refusal != nil {
		return refusal
	}
	old := c.stored()
	group, refusal := c.newResourceGroup(c.name, sent)
	if refusal != nil {
		return refusal
	}
	c.world.put(c.at, group)
	return group.reply(createdOrOK(old))
}

// newResourceGroup checks a group of the call's subscription. Its tags replace the old ones.
func (c *call) newResourceGroup(name string, group plainResource) (*object, *reply) {
	if !isGroupOrStackName(name) {
		return nil, invalid("InvalidResourceGroup", "The resource group name '%s' is invalid.", name)
	}
	group.envelope = envelopeOf(c.subscriptionID()+"/resourceGroups/"+name, typeResourceGroup)
	group.Location, group.Properties.State = region(group.Location), succeeded
	if group.Location == "" {
		return nil, invalid("LocationRequired", "The location property is required.")
	}
	if len(group.Tags) > 50 {
		return nil, invalid("InvalidTagCount", "A resource group has at most 50 tags.")
	}
	for tag, value := range group.Tags {
		if longerThan(tag, 512) || longerThan(value, 256) {
			return nil, invalid("InvalidTag", "The name or value of the tag '%s' is too long.", tag)
		}
	}
	if stored := c.at.shelf().get(parsePath(group.ID)); stored != nil {
		switch old := view[plainResource](stored); {
		case old.Properties.State == "Deleting":
			return nil, failure(http.StatusConflict, "ResourceGroupBeingDeleted", "The resource group '%s' is being deleted.", name)
		case cmp.Or(region(old.Location), group.Location) != group.Location:
			return nil, failure(http.StatusConflict, "InvalidResourceGroupLocation", "The resource group '%s' already exists in '%s'.", name, old.Location)
		}
	}
	return newObject(group.ID, group), nil
}

func deleteResourceGroup(c *call) *reply {
	o := c.stored()
	if o == nil {
		return missingGroup(c.name)
	}
	group := *view[plainResource](o)
	group.Properties.State = "Deleting"
	c.world.put(c.at, newObject(o.id, group))
	return c.accepted(c.subscriptionID()+"/operationresults", func() *reply {
		c.world.removeTree(c.at, o.key)
		return &reply{status: http.StatusOK}
	})
}
