package ledger

import "github.com/tranche/tranche/internal/spec/job"

// twinSeq marks a follower that has no part in the call for which it waits.
const twinSeq = -1

var newFollowers = upsert("followers", 1, "item", "leader", "seq")

func (g *group) addFollower(b *Batch, row, leader, seq int64) {
	g.followers = append(g.followers, pack(b.Number, row), pack(b.Number, leader), seq)
	b.Followers++
}

// takeFollowers removes and returns those that wait on a row: the other members of its pack, and its twins.
func (s *session) takeFollowers(b *Batch, leader int64) (members []CallID, twins []int64) {
	if b.Followers == 0 {
		return nil, nil
	}
	for scan := range s.rows("SELECT item, seq FROM followers WHERE leader = $1 ORDER BY item", pack(b.Number, leader)) {
		var call CallID
		scan(&call.Row, &call.Seq)
		if call.Row &= lastRow; call.Seq == twinSeq {
			twins = append(twins, call.Row)
		} else {
			members = append(members, call)
		}
	}
	if found := len(members) + len(twins); found > 0 {
		s.later("DELETE FROM followers WHERE leader = $1", pack(b.Number, leader))
		b.Followers -= int64(found)
	}
	return members, twins
}

// releaseTwins moves items that waited for another's answer to a state in which they no longer do.
func (s *session) releaseTwins(b *Batch, twins []int64, to job.ItemState) {
	for _, row := range twins {
		s.later("UPDATE items SET state = $2 WHERE id = $1", pack(b.Number, row), string(to))
		b.Counts.Move(job.ItemWaiting, to, 1)
		b.NextRow = min(b.NextRow, row)
	}
}
